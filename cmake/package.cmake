# cpack makes one .deb, with the tools, the libraries and the headers.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_PACKAGE_NAME libtrain)
set(CPACK_PACKAGE_VENDOR "The libtrain authors")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR} CACHE STRING "The maintainer of the .deb")
set(CPACK_PACKAGE_DESCRIPTION
    "A C library, with C++ and Fortran interfaces, that merges metrics from all ranks and commits
checkpoints atomically; trainrun, its launcher; and trainctl, which reads trials.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# No library names these: the first is run, and the others are loaded when they are needed.
if(MPI_C_LIBRARIES MATCHES mpich)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS mpich)
else()
  set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
endif()
string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libjansson4 (>= 2.11), libyaml-0-2, zlib1g")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libnghttp2-14)
include(CPack)
