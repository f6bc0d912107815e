find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(Pcap REQUIRED IMPORTED_TARGET libpcap)
pkg_check_modules(XxHash REQUIRED IMPORTED_TARGET libxxhash)

weft_proto(trace_proto file/trace.proto)
weft_library(traces
  PUBLIC weft::mad
  PRIVATE weft::trace_proto absl::node_hash_set PkgConfig::Pcap PkgConfig::XxHash
          Threads::Threads ZLIB::ZLIB)

weft_page(traces page page_template.h kPageTemplate data ladder topology details address main)
