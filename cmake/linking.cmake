# How every binary finds its shared libraries.

# CMake pads a build RPATH with empty entries to rewrite it at install time, and the loader resolves
# an empty entry to the working directory. The build tree therefore has the layout of the installed
# tree, and both use one RPATH. It also lists dependencies in non-standard directories, such as CUDA.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# Each binary gets a private copy with hidden symbols, which cannot conflict with another libstdc++
# in the process. Exceptions still propagate between binaries: the unwinder (libgcc_s) stays shared,
# and type_info objects compare by name. Streams, locales and error categories must not be passed
# between binaries.
if(PLUME_STATIC_LIBSTDCXX)
  add_link_options(-static-libstdc++ LINKER:--exclude-libs,libstdc++.a)
  # Plume's own instantiations, such as ~basic_stringbuf, would otherwise interpose those of the
  # shared libstdc++, and release its locales through the private copy.
  add_link_options(LINKER:--version-script,${CMAKE_CURRENT_LIST_DIR}/hide_std_symbols.map)
endif()
