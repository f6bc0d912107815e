find_package(ZLIB REQUIRED)

weft_tests(traces weft::traces weft::sim ZLIB::ZLIB)
