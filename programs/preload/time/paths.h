// A program changes nothing outside the run's folder. What it would write elsewhere goes to the
// same path under its node's root, and is read back from there.
#pragma once

#include <array>
#include <climits>
#include <cstring>
#include <string_view>

namespace weft::lockstep {

using Path = std::array<char, PATH_MAX + 256>;

// Without optimisation, starts_with would make the library need libstdc++.
inline bool StartsWith(std::string_view text, std::string_view start) {
  return text.size() >= start.size() && std::memcmp(text.data(), start.data(), start.size()) == 0;
}

// The path to use for making or changing `path`, which counts from the folder `at`. It is `path`
// itself or lies in `buffer`.
const char* PathToChange(int at, const char* path, bool follows_link, Path& buffer);

}  // namespace weft::lockstep
