find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(Pcap REQUIRED IMPORTED_TARGET libpcap)
pkg_check_modules(XxHash REQUIRED IMPORTED_TARGET libxxhash)

weft_proto(trace_proto file/trace.proto)
weft_library(traces
  PUBLIC weft::mad
  PRIVATE weft::trace_proto absl::node_hash_set PkgConfig::Pcap PkgConfig::XxHash
          Threads::Threads ZLIB::ZLIB)

# The page's style and scripts go into its HTML, and that into a header.
set(scripts data ladder topology details address main)
list(TRANSFORM scripts REPLACE "(.+)" "page/\\1.js")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.html page/page.css ${scripts})
file(READ page/page.css STYLE)
set(SCRIPT)
foreach(script IN LISTS scripts)
  file(READ ${script} text)
  string(APPEND SCRIPT "${text}")
endforeach()
file(READ page/page.html page)
string(CONFIGURE "${page}" PAGE @ONLY)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/traces/page_template.h @ONLY CONTENT
  "#pragma once\ninline constexpr char kPageTemplate[] = R\"weft_page(@PAGE@)weft_page\";\n")
