# cmake --install, the CMake package, and the .deb.
include(CMakePackageConfigHelpers)

# Modules are installed in the library's directory.
set_target_properties(plume ${plume_modules} PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS plume_command DESTINATION bin)
install(TARGETS plume EXPORT plume DESTINATION lib)
install(TARGETS ${plume_modules} DESTINATION lib)
install(DIRECTORY include/plume DESTINATION include)
install(DIRECTORY docs examples DESTINATION share/doc/plume)
install(FILES CHANGELOG.md CITATION.cff LICENSE README.md DESTINATION share/doc/plume)

install(EXPORT plume NAMESPACE plume:: FILE plume-config.cmake DESTINATION lib/cmake/plume)
write_basic_package_version_file(plume-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/plume-config-version.cmake DESTINATION lib/cmake/plume)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Plume project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Differential equations as ensembles whose spread shows the error")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS g++)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "python3-matplotlib, python3-netcdf4, python3-xarray")
include(CPack)
