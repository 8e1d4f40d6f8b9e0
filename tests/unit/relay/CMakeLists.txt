add_unit_tests(relay addresses_test.cpp fault_copies_test.cpp login_test.cpp sasl_user_test.cpp)
