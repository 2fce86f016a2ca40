#include "base/proto.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

namespace picket {

ProtoMessage::ProtoMessage(absl::string_view bytes) {
  try {
    ForEachWireField(bytes, [this](const WireField& field) { fields_.push_back(field); });
  } catch (const protozero::exception&) {
    fields_.clear();
  }
}

WireField ProtoMessage::Last(uint32_t tag) const {
  const auto found = std::ranges::find(fields_.rbegin(), fields_.rend(), tag, &WireField::tag);
  return found == fields_.rend() ? WireField() : *found;
}

std::vector<std::string> ProtoMessage::Texts(uint32_t tag) const {
  std::vector<std::string> texts;
  for (const WireField& field : fields_) {
    if (field.tag == tag) texts.emplace_back(field.text);
  }
  return texts;
}

std::vector<ProtoMessage> ProtoMessage::Messages(uint32_t tag) const {
  std::vector<ProtoMessage> messages;
  for (const WireField& field : fields_) {
    if (field.tag == tag) messages.emplace_back(field.text);
  }
  return messages;
}

ProtoWriter& ProtoWriter::Number(uint32_t tag, uint64_t number) {
  protozero::pbf_writer(bytes_).add_uint64(tag, number);
  return *this;
}

ProtoWriter& ProtoWriter::Text(uint32_t tag, absl::string_view text) {
  protozero::pbf_writer(bytes_).add_bytes(tag, text.data(), text.size());
  return *this;
}

}  // namespace picket
