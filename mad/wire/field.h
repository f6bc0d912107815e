// Wire formats as tables. A table is a struct of Fields; each line of it gives a typed accessor
// (Wire::Get and Set) and, through SpecsOf, the entry that printing, matching and fuzzing use.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "absl/types/span.h"
#include "mad/ids.h"

namespace weft::mad {

// Where a field starts. Bit 0 is a byte's most significant, as in the specification.
struct Byte {
  constexpr explicit Byte(unsigned byte, unsigned bit = 0) : bit_offset(byte * 8 + bit) {}
  unsigned bit_offset;
};

struct Bits {
  constexpr explicit Bits(unsigned bits) : count(bits) {}
  unsigned count;
};

constexpr Bits Bytes(unsigned bytes) { return Bits(bytes * 8); }

// A field's bit in the SA's component mask.
constexpr uint64_t Component(unsigned index) { return uint64_t{1} << index; }

// The value of a field that is a run of bytes, such as private data.
using ByteSpan = absl::Span<const uint8_t>;

// A receiver gets the whole of such a field, whatever length was sent.
inline ByteSpan WithoutPadding(ByteSpan bytes) {
  while (!bytes.empty() && bytes.back() == 0) bytes.remove_suffix(1);
  return bytes;
}

enum class Notation : uint8_t { kDecimal, kHex, kGid, kBytes };

// A field without its C++ type.
struct FieldSpec {
  constexpr bool holds_number() const {
    return notation == Notation::kDecimal || notation == Notation::kHex;
  }

  const char* name;
  uint16_t bit_offset;
  uint16_t bit_width;
  Notation notation;
  // In the catalog: the offset counts from the payload, which each class keeps in another place.
  bool floats;
  uint64_t component;
};

// Marks a plain integer that reads best in hex: Field<Mad, Hex<uint16_t>> holds a uint16_t.
template <typename Integer>
struct Hex {};

template <typename T>
struct FieldTraits {
  using Value = T;
  static constexpr Notation kNotation = std::is_same_v<T, Gid>        ? Notation::kGid
                                        : std::is_same_v<T, ByteSpan> ? Notation::kBytes
                                                                      : Notation::kDecimal;
};

template <typename Integer>
struct FieldTraits<Hex<Integer>> {
  using Value = Integer;
  static constexpr Notation kNotation = Notation::kHex;
};

template <typename Tag, typename Integer, Radix Base>
struct FieldTraits<StrongInt<Tag, Integer, Base>> {
  using Value = StrongInt<Tag, Integer, Base>;
  static constexpr Notation kNotation = Base == Radix::kHex ? Notation::kHex : Notation::kDecimal;
};

// A field of the format `Owner`. A number must lie within eight bytes.
template <typename Owner, typename T>
struct Field : FieldSpec {
  using Value = typename FieldTraits<T>::Value;

  constexpr Field(const char* field_name, Byte start, Bits width, uint64_t component_bits = 0)
      : FieldSpec{field_name,
                  static_cast<uint16_t>(start.bit_offset),
                  static_cast<uint16_t>(width.count),
                  FieldTraits<T>::kNotation,
                  false,
                  component_bits} {}
};

// Every field of `table`, a struct that holds nothing else, in the order of declaration.
template <typename Table>
auto SpecsOf(const Table& table) {
  return std::bit_cast<std::array<FieldSpec, sizeof(Table) / sizeof(FieldSpec)>>(table);
}

[[gnu::always_inline]] constexpr uint64_t ReadBits(const uint8_t* bytes, unsigned offset,
                                                   unsigned width) {
  const unsigned end = offset + width;
  uint64_t value = 0;
#pragma GCC unroll 8
  for (unsigned i = offset / 8; i < (end + 7) / 8; ++i) value = value << 8 | bytes[i];
  return (value >> (-end % 8)) & (~uint64_t{0} >> (64 - width));
}

// Keeps the low `width` bits of `value`.
[[gnu::always_inline]] constexpr void WriteBits(uint8_t* bytes, unsigned offset, unsigned width,
                                                uint64_t value) {
  const unsigned end = offset + width;
  uint64_t mask = (~uint64_t{0} >> (64 - width)) << (-end % 8);
  value <<= -end % 8;
#pragma GCC unroll 8
  for (unsigned i = (end + 7) / 8; i > offset / 8; --i, mask >>= 8, value >>= 8) {
    bytes[i - 1] = static_cast<uint8_t>((bytes[i - 1] & ~mask) | (value & mask));
  }
}

constexpr Gid ReadGid(const uint8_t* bytes) {
  return {ReadBits(bytes, 0, 64), Guid(ReadBits(bytes, 64, 64))};
}

constexpr void WriteGid(uint8_t* bytes, const Gid& gid) {
  WriteBits(bytes, 0, 64, gid.prefix);
  WriteBits(bytes, 64, 64, gid.guid.value());
}

// The big-endian bytes of the format `Format`, which derives from this. All bytes are valid.
template <typename Format, size_t Size>
struct Wire {
  static constexpr size_t kSize = Size;

  // A ByteSpan points into this object.
  template <typename T>
  [[gnu::always_inline]] constexpr typename Field<Format, T>::Value Get(
      const Field<Format, T>& field) const {
    using Value = typename Field<Format, T>::Value;
    if constexpr (std::is_same_v<Value, Gid>) {
      return ReadGid(&bytes[field.bit_offset / 8]);
    } else if constexpr (std::is_same_v<Value, ByteSpan>) {
      return ByteSpan(&bytes[field.bit_offset / 8], field.bit_width / 8);
    } else {
      return static_cast<Value>(ReadBits(bytes.data(), field.bit_offset, field.bit_width));
    }
  }

  // Cuts a value that is too wide, and fills a short ByteSpan with zeros.
  template <typename T>
  [[gnu::always_inline]] constexpr Format& Set(const Field<Format, T>& field,
                                               typename Field<Format, T>::Value value) {
    using Value = typename Field<Format, T>::Value;
    if constexpr (std::is_same_v<Value, Gid>) {
      WriteGid(&bytes[field.bit_offset / 8], value);
    } else if constexpr (std::is_same_v<Value, ByteSpan>) {
      uint8_t* start = &bytes[field.bit_offset / 8];
      const size_t room = field.bit_width / 8;
      std::fill(std::copy_n(value.begin(), std::min(value.size(), room), start), start + room, 0);
    } else if constexpr (std::is_class_v<Value>) {
      WriteBits(bytes.data(), field.bit_offset, field.bit_width, value.value());
    } else {
      WriteBits(bytes.data(), field.bit_offset, field.bit_width, static_cast<uint64_t>(value));
    }
    return static_cast<Format&>(*this);
  }

  // The format `Part` that is embedded at byte `offset`; what lies past the end reads as zero.
  template <typename Part>
  constexpr Part Read(size_t offset) const {
    Part part;
    std::copy_n(&bytes[offset], std::min(Part::kSize, Size - offset), part.bytes.begin());
    return part;
  }

  template <typename Part>
  constexpr Format& Write(size_t offset, const Part& part) {
    std::copy_n(part.bytes.begin(), std::min(Part::kSize, Size - offset), &bytes[offset]);
    return static_cast<Format&>(*this);
  }

  friend bool operator==(const Wire&, const Wire&) = default;

  std::array<uint8_t, Size> bytes{};
};

}  // namespace weft::mad
