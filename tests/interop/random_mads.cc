#include "tests/interop/random_mads.h"

#include "sim/random.h"

namespace weft::test {

mad::MadType TypeNamed(absl::string_view name) { return mad::MadType::Parse(name).value(); }

mad::FieldSpec FieldNamed(const mad::MadType& type, absl::string_view name) {
  return type.FindField(name).value();
}

std::vector<mad::Mad> RandomMads(const mad::MadType& type) {
  sim::Random random(1, type.name());
  std::vector<mad::Mad> mads(32, type.Blank().value());
  for (mad::Mad& mad : mads) {
    for (size_t i = mad.payload_offset(); i < mad::Mad::kSize; ++i) mad.bytes[i] = random.Next();
  }
  return mads;
}

}  // namespace weft::test
