// Protocol Buffers by field number, without a schema.
#ifndef PICKET_BASE_PROTO_H_
#define PICKET_BASE_PROTO_H_

#include <absl/strings/string_view.h>

#include <protozero/pbf_reader.hpp>
#include <string>
#include <vector>

namespace picket {

// Unknown fields are passed over, and a field of the wrong type reads as empty.
struct WireField {
  uint32_t tag = 0;
  uint64_t number = 0;
  absl::string_view text;
};

// Throws protozero::exception where the bytes are malformed.
template <typename Visit>
void ForEachWireField(absl::string_view bytes, const Visit& visit) {
  for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
    WireField field{reader.tag()};
    if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      field.number = reader.get_uint64();
    } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      const protozero::data_view view = reader.get_view();
      field.text = {view.data(), view.size()};
    } else {
      reader.skip();
    }
    visit(field);
  }
}

// A message from a trusted sender, whose bytes must outlive it. A missing field reads as empty.
class ProtoMessage {
 public:
  explicit ProtoMessage(absl::string_view bytes);

  bool Has(uint32_t tag) const { return Last(tag).tag == tag; }
  uint64_t Number(uint32_t tag) const { return Last(tag).number; }
  std::string Text(uint32_t tag) const { return std::string(Last(tag).text); }
  ProtoMessage Message(uint32_t tag) const { return ProtoMessage(Last(tag).text); }
  std::vector<std::string> Texts(uint32_t tag) const;
  std::vector<ProtoMessage> Messages(uint32_t tag) const;

 private:
  WireField Last(uint32_t tag) const;

  std::vector<WireField> fields_;
};

class ProtoWriter {
 public:
  ProtoWriter& Number(uint32_t tag, uint64_t number);
  // Also for a message within this one.
  ProtoWriter& Text(uint32_t tag, absl::string_view text);
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

}  // namespace picket

#endif  // PICKET_BASE_PROTO_H_
