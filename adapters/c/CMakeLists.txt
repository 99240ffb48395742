# Builds the library with Cargo, and installs it with its header and the files that CMake and pkg-config look for.
cmake_minimum_required(VERSION 3.16)
project(Purview VERSION 0.1.0 LANGUAGES C)
include(CMakePackageConfigHelpers)

find_program(CARGO cargo)
set(PURVIEW_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds")
set(PURVIEW_INCLUDE_DIR "${PROJECT_SOURCE_DIR}/include")
set(PURVIEW_LIBRARY_DIR "${PURVIEW_TARGET_DIR}/release")
include(cmake/PurviewTargets.cmake)

add_custom_target(purview_cargo ALL
    COMMAND "${CARGO}" build --release --locked --package purview-c --target-dir "${PURVIEW_TARGET_DIR}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    BYPRODUCTS ${PURVIEW_LIBRARIES}
    USES_TERMINAL)
add_dependencies(Purview::shared purview_cargo)
add_dependencies(Purview::static purview_cargo)

configure_file(cmake/purview.pc.in purview.pc @ONLY)
write_basic_package_version_file(PurviewConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES include/purview.h DESTINATION include)
install(FILES ${PURVIEW_LIBRARIES} DESTINATION lib)
install(FILES "${PROJECT_BINARY_DIR}/purview.pc" DESTINATION lib/pkgconfig)
install(FILES cmake/PurviewConfig.cmake cmake/PurviewTargets.cmake "${PROJECT_BINARY_DIR}/PurviewConfigVersion.cmake"
    DESTINATION lib/cmake/Purview)
