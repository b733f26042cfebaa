find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS module.cpp)
target_link_libraries(_core PRIVATE plume)
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/lib)

# The package bundles the library and the executable.
set(install_options COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS _core DESTINATION plume ${install_options})
install(TARGETS plume ${plume_modules} DESTINATION plume/lib ${install_options})
install(TARGETS plume_command DESTINATION plume/bin ${install_options})
install(DIRECTORY plume DESTINATION . ${install_options} PATTERN __pycache__ EXCLUDE)
