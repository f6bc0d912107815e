find_package(nlohmann_json REQUIRED)

weft_tests(cli weft::traces nlohmann_json::nlohmann_json)
add_dependencies(cli_test weft)
# The same traces judge both builds; under the sanitizers a run costs many times more.
target_compile_definitions(cli_test PRIVATE WEFT_GOLDEN_RUNS=$<IF:$<CONFIG:Release>,100,3>
                                            WEFT_EXPLORED_SEEDS=$<IF:$<CONFIG:Release>,20000,500>)
