// Wireshark's reading of a capture, and its names for our fields.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "mad/match.h"

namespace weft::test {

// The first value of each field that tshark found in a frame, by its name.
using TsharkFrame = std::map<std::string, std::string>;

// Every frame of the capture, with those of `fields` that it has. Fails the test if tshark does.
std::vector<TsharkFrame> RunTshark(const std::string& path, const std::vector<std::string>& fields);

struct TsharkField {
  mad::FieldSpec ours;
  std::string theirs;
};

struct TsharkType {
  mad::MadType type;
  std::vector<TsharkField> fields;
};

// Each CM message, SMP attribute and SA record that tshark 4.0 takes apart.
const std::vector<TsharkType>& TsharkTypes();

// The name of every field in TsharkTypes.
std::vector<std::string> TsharkFieldNames();

// Expects tshark to have read each of `fields` in `frame` as we read it in `mad`.
void ExpectSameFields(const std::vector<TsharkField>& fields, const mad::Mad& mad,
                      const TsharkFrame& frame);

}  // namespace weft::test
