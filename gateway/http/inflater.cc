#include "gateway/http/inflater.h"

#include <new>

namespace picket {

Inflater::Inflater() {
  constexpr int kEitherHeader = 32;
  if (inflateInit2(&stream_, MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
}

absl::StatusOr<std::string> Inflater::Next(std::string& input) {
  std::string output(64 << 10, '\0');
  stream_.next_in = reinterpret_cast<Bytef*>(input.data());
  stream_.avail_in = input.size();
  stream_.next_out = reinterpret_cast<Bytef*>(output.data());
  stream_.avail_out = output.size();
  while (stream_.avail_out > 0 && (stream_.avail_in > 0 || !complete_)) {
    const int result = inflate(&stream_, Z_SYNC_FLUSH);
    if (result == Z_BUF_ERROR) break;
    if (result != Z_OK && result != Z_STREAM_END) return Error("its compressed body is malformed");
    complete_ = result == Z_STREAM_END;
    // Another gzip member may follow.
    if (complete_) inflateReset(&stream_);
  }
  input.erase(0, input.size() - stream_.avail_in);
  output.resize(output.size() - stream_.avail_out);
  return output;
}

}  // namespace picket
