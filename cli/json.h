// The one object that `--json` prints.
#pragma once

#include <iostream>
#include <nlohmann/json.hpp>

namespace weft::cli {

using Json = nlohmann::ordered_json;

// ASCII only. Bytes of a name that are not UTF-8 become U+FFFD.
inline std::string JsonText(const Json& object) {
  return object.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

inline void PrintJson(const Json& object) { std::cout << JsonText(object); }

}  // namespace weft::cli
