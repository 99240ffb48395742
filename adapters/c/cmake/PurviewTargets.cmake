# Defines Purview::shared and Purview::static, from PURVIEW_LIBRARY_DIR and PURVIEW_INCLUDE_DIR.
set(purview_shared "${PURVIEW_LIBRARY_DIR}/${CMAKE_SHARED_LIBRARY_PREFIX}purview_c${CMAKE_SHARED_LIBRARY_SUFFIX}")
set(purview_static "${PURVIEW_LIBRARY_DIR}/${CMAKE_STATIC_LIBRARY_PREFIX}purview_c${CMAKE_STATIC_LIBRARY_SUFFIX}")
set(PURVIEW_LIBRARIES "${purview_shared}" "${purview_static}")

add_library(Purview::shared SHARED IMPORTED GLOBAL)
set_target_properties(Purview::shared PROPERTIES
    IMPORTED_LOCATION "${purview_shared}"
    IMPORTED_NO_SONAME TRUE
    INTERFACE_INCLUDE_DIRECTORIES "${PURVIEW_INCLUDE_DIR}")

add_library(Purview::static STATIC IMPORTED GLOBAL)
set_target_properties(Purview::static PROPERTIES
    IMPORTED_LOCATION "${purview_static}"
    INTERFACE_INCLUDE_DIRECTORIES "${PURVIEW_INCLUDE_DIR}"
    INTERFACE_LINK_LIBRARIES "pthread;${CMAKE_DL_LIBS};m")
