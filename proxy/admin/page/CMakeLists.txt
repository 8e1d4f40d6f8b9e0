# Builds this folder's files, Chart.js and the description of the API into the binary, as string literals.
# They are gathered while configuring, which a change to any of them repeats.
find_file(DOGEAR_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js NO_DEFAULT_PATH DOC "Chart.js 3.9")
if(NOT DOGEAR_CHART_JS)
  message(FATAL_ERROR "There is no Chart.js. Install libjs-chart.js, or set DOGEAR_CHART_JS to 3.9's chart.min.js.")
endif()

set(type_of.css "text/css; charset=utf-8")
set(type_of.html "text/html; charset=utf-8")
set(type_of.js "text/javascript; charset=utf-8")
set(type_of.json "application/json")
set(type_of.svg "image/svg+xml")

set(table ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.inc)

function(embed name path)
  if(NOT EXISTS "${path}")
    message(FATAL_ERROR "There is no ${path} to embed as ${name}.")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
  cmake_path(GET name EXTENSION LAST_ONLY extension)
  file(READ "${path}" content)
  file(APPEND ${table}.new "File{\"${name}\", {\"${type_of${extension}}\", R\"embedded(${content})embedded\"sv}},\n")
endfunction()

file(WRITE ${table}.new "")
file(GLOB names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.css *.html *.js *.svg)
foreach(name IN LISTS names)
  embed(${name} "${CMAKE_CURRENT_SOURCE_DIR}/${name}")
endforeach()
embed(chart.js "${DOGEAR_CHART_JS}")
embed(openapi.json "${PROJECT_SOURCE_DIR}/proxy/admin/routes/openapi.json")
file(COPY_FILE ${table}.new ${table} ONLY_IF_DIFFERENT)

add_library(dogear_assets STATIC assets.cpp)
target_include_directories(dogear_assets PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(dogear_assets PRIVATE -Wno-overlength-strings)
