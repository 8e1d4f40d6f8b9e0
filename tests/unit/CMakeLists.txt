find_package(doctest REQUIRED GLOBAL)
find_package(rapidcheck REQUIRED GLOBAL)

add_library(doctest_main OBJECT main.cpp)
target_link_libraries(doctest_main PUBLIC doctest::doctest)

# One program for each library, linked to that library alone.
add_custom_target(unit_tests)
function(add_unit_tests library)
  add_executable(${library}_tests ${ARGN})
  target_link_libraries(${library}_tests PRIVATE dogear_${library} doctest_main rapidcheck)
  target_compile_options(${library}_tests PRIVATE -O0)  # they compile for longer than they run
  add_test(NAME ${library} COMMAND ${library}_tests)
  add_dependencies(unit_tests ${library}_tests)
endfunction()

add_subdirectory(base)
add_subdirectory(protocol)
add_subdirectory(storage)
add_subdirectory(replicated)
add_subdirectory(groups)
add_subdirectory(relay)
add_subdirectory(coordinator)
add_subdirectory(net)
add_subdirectory(admin)
add_subdirectory(config)
add_subdirectory(verify)
