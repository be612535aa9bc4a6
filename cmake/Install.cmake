# What `make install` puts under a prefix, and `make package` into a tarball and a .deb. Every library that the
# program takes from the environment goes into lib/freshet, so that it outlives this checkout.

set(packaging ${PROJECT_SOURCE_DIR}/packaging)
cmake_path(GET FRESHET_INCLUDE_DIR PARENT_PATH environment)

set_target_properties(freshet PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/freshet")
install(CODE "cmake_policy(SET CMP0207 NEW)")  # Normalise the libraries' paths.
# An earlier installation's libraries must neither linger nor be rewritten under a running server.
install(CODE [[file(REMOVE_RECURSE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/freshet")]])
install(TARGETS freshet
  RUNTIME_DEPENDENCIES
    DIRECTORIES ${environment}/lib
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|util)\\.so"
  RUNTIME DESTINATION bin
  LIBRARY DESTINATION lib/freshet)

install(FILES ${packaging}/freshet.service DESTINATION lib/systemd/system)
install(FILES ${packaging}/completion/freshet.bash DESTINATION share/bash-completion/completions RENAME freshet)
install(FILES ${packaging}/completion/freshet.zsh DESTINATION share/zsh/vendor-completions RENAME _freshet)
install(FILES ${packaging}/completion/freshet.fish DESTINATION share/fish/vendor_completions.d)
install(FILES LICENSE README.md CONTRIBUTING.md DESTINATION share/doc/freshet)
install(DIRECTORY docs examples DESTINATION share/doc/freshet PATTERN __pycache__ EXCLUDE)
install(FILES ${console_bundle}/licenses.txt DESTINATION share/doc/freshet/licenses RENAME console.txt)

# A library of headers alone leaves no file to tell that it is in the program.
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "^dependency::")
foreach(dependency IN LISTS imported)
  get_target_property(linked ${dependency} INTERFACE_LINK_LIBRARIES)
  if(NOT linked)
    get_target_property(prefix ${dependency} FRESHET_HEADERS)
    string(APPEND compiled_in " ${prefix}")
  endif()
endforeach()
install(CODE "execute_process(
  COMMAND [[${FRESHET_PYTHON}]] [[${PROJECT_SOURCE_DIR}/tools/finish_install.py]] [[${environment}]]
          \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\" --headers ${compiled_in}
  COMMAND_ERROR_IS_FATAL ANY)")

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_NAME freshet)
set(CPACK_PACKAGE_FILE_NAME freshet-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_PACKAGE_CONTACT "The Freshet project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "keeps dimension tables equal to their sources")
set(CPACK_PACKAGE_DESCRIPTION
    "Freshet captures the changes of source tables into topics, and applies them\nexactly once to dimension tables, with or without history.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE amd64)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.34), passwd")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, tzdata")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${packaging}/debian/postinst ${packaging}/debian/prerm ${packaging}/debian/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
