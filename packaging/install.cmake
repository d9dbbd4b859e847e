# What is installed, and the Debian package of it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(here ${CMAKE_CURRENT_LIST_DIR})

install(TARGETS baton)
install(FILES ${PROJECT_BINARY_DIR}/kubectl-baton TYPE BIN)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(FILES README.md TYPE DOC)
install(DIRECTORY deploy docs examples TYPE DOC)

set(zsh_functions site-functions)
if(CMAKE_INSTALL_PREFIX STREQUAL "/usr" AND EXISTS /etc/debian_version)
  set(zsh_functions vendor-completions)
endif()
install(PROGRAMS ${here}/completion/kubectl_complete-baton TYPE BIN)
install(FILES ${here}/completion/baton.bash RENAME baton
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${here}/completion/baton.zsh RENAME _baton
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${zsh_functions})
install(FILES ${here}/completion/baton.fish
        DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)

# The program writes its own manual, so it must be able to run here.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT baton.1 COMMAND baton __manual > baton.1 DEPENDS baton)
  add_custom_target(manual ALL DEPENDS baton.1)
  file(CREATE_LINK baton.1 ${PROJECT_BINARY_DIR}/kubectl-baton.1 SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/baton.1 ${PROJECT_BINARY_DIR}/kubectl-baton.1
          DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

install(TARGETS baton-library EXPORT baton INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/baton TYPE INCLUDE)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/baton)
install(EXPORT baton NAMESPACE baton:: FILE batonConfig.cmake DESTINATION ${cmake_folder})
write_basic_package_version_file(batonConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/batonConfigVersion.cmake DESTINATION ${cmake_folder})
cmake_path(APPEND pc_libdir "\${prefix}" ${CMAKE_INSTALL_LIBDIR})
cmake_path(APPEND pc_includedir "\${prefix}" ${CMAKE_INSTALL_INCLUDEDIR})
configure_file(${here}/baton.pc.in baton.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/baton.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Baton project" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION
    "Baton moves an operator's resources to its next version one at a time, and can
move them back. This package has the program, which is also a kubectl plugin,
and libbaton with its headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, tzdata")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
