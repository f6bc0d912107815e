# A project of its own, which uses an installed Weft.
cmake_minimum_required(VERSION 3.25)
project(weft_examples LANGUAGES CXX)
enable_testing()

find_package(weft REQUIRED)
include(GoogleTest)

add_executable(examples echo_test.cc routing_test.cc)
target_link_libraries(examples PRIVATE weft::fixture GTest::gtest_main)
gtest_discover_tests(examples)

weft_add_scenarios(scenarios)
