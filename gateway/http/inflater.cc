#include "gateway/http/inflater.h"

#include <zstd.h>

#include <memory>
#include <new>
#include <utility>

namespace picket {

namespace {

absl::Status DecodeZstd(const std::string& body, size_t most, std::string& decoded) {
  constexpr int kLargestWindowBits = 24;
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, kLargestWindowBits);
  ZSTD_inBuffer input{body.data(), body.size(), 0};
  std::string piece(ZSTD_DStreamOutSize(), '\0');
  for (size_t wanted = 1; (wanted > 0 || input.pos < input.size) && decoded.size() <= most;) {
    ZSTD_outBuffer output{piece.data(), piece.size(), 0};
    wanted = ZSTD_decompressStream(context.get(), &output, &input);
    if (ZSTD_isError(wanted) != 0 || (wanted > 0 && output.pos == 0 && input.pos == input.size))
      return Error("its compressed body is malformed");
    decoded.append(piece, 0, output.pos);
  }
  return absl::OkStatus();
}

absl::Status DecodeGzip(const std::string& body, size_t most, std::string& decoded) {
  // In pieces, since each step moves what is left of its input.
  constexpr size_t kPieceBytes = 64 << 10;
  Inflater inflater;
  for (size_t at = 0; at < body.size() && decoded.size() <= most; at += kPieceBytes) {
    std::string input = body.substr(at, kPieceBytes);
    for (size_t before = SIZE_MAX;
         decoded.size() <= most && std::exchange(before, decoded.size()) != decoded.size();) {
      ASSIGN_OR_RETURN(const std::string piece, inflater.Next(input));
      decoded += piece;
    }
  }
  return inflater.complete() || decoded.size() > most ? absl::OkStatus()
                                                      : Error("its body is cut short");
}

}  // namespace

absl::StatusOr<std::string> DecodeBody(const std::string& coding, const std::string& body,
                                       size_t most) {
  if (coding != "zstd" && !Inflater::Reads(coding))
    return Error("its Content-Encoding is not gzip, deflate or zstd");
  std::string decoded;
  RETURN_IF_ERROR((coding == "zstd" ? DecodeZstd : DecodeGzip)(body, most, decoded));
  if (decoded.size() > most) return Error("it is past the limit of ", most >> 20, " MiB");
  return decoded;
}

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
