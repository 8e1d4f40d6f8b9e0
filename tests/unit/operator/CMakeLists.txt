add_unit_tests(offsets_file offsets_file_test.cpp)
add_unit_tests(time_text time_text_test.cpp)
