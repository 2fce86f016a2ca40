#include "gateway/http/http_reader.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <boost/beast/http/basic_parser.hpp>
#include <limits>
#include <utility>

#include "absl/strings/match.h"

namespace picket {

namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using BeastText = boost::beast::string_view;

absl::Status CheckFraming(const HttpHead& head, absl::string_view text) {
  if (absl::StrContains(text, "\r\n ") || absl::StrContains(text, "\r\n\t"))
    return Error("a header is folded over two lines");
  const std::vector<std::string> lengths = head.Values("Content-Length");
  const std::vector<std::string> encodings = head.Values("Transfer-Encoding");
  if (lengths.size() + encodings.size() > 1)
    return Error("it gives its length in more than one way");
  if (!lengths.empty() && lengths[0].find_first_not_of("0123456789") != std::string::npos)
    return Error("its Content-Length is not one number");
  if (!encodings.empty() && (head.version < 11 || !absl::EqualsIgnoreCase(encodings[0], "chunked")))
    return Error("its Transfer-Encoding is not HTTP/1.1's chunked");
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> HttpHead::Values(absl::string_view name) const {
  std::vector<std::string> values;
  for (const auto& [field, value] : fields) {
    if (absl::EqualsIgnoreCase(field, name)) values.push_back(value);
  }
  return values;
}

std::string HttpHead::LowerCaseValue(absl::string_view name) const {
  return absl::AsciiStrToLower(absl::StrJoin(Values(name), ","));
}

void HttpHead::Remove(absl::string_view name) {
  std::erase_if(fields,
                [name](const auto& field) { return absl::EqualsIgnoreCase(field.first, name); });
}

void HttpHead::Set(absl::string_view name, std::string value) {
  Remove(name);
  fields.emplace_back(name, std::move(value));
}

std::string HttpHead::AsRequest() const {
  return absl::StrCat(method, " ", target, " HTTP/1.", version % 10, "\r\n", AsLines(fields));
}

std::string AsLines(const HttpFields& fields) {
  std::string text;
  for (const auto& [name, value] : fields) absl::StrAppend(&text, name, ": ", value, "\r\n");
  return text + "\r\n";
}

struct HttpReader::Parser {
  virtual ~Parser() = default;
  virtual absl::StatusOr<size_t> Put(absl::string_view bytes) = 0;

  HttpHead head;
  HttpFields trailers;
  std::string* content = nullptr;
  bool is_request = false;
  bool is_chunked = false;
  bool finished = false;
  std::optional<uint64_t> length;
};

template <bool kIsRequest>
struct HttpReader::BeastParser : Parser, http::basic_parser<kIsRequest> {
  explicit BeastParser(bool without_body) {
    is_request = kIsRequest;
    this->header_limit(kMaxHttpHead);
    this->body_limit(std::numeric_limits<uint64_t>::max());
    this->skip(without_body);
  }

  absl::StatusOr<size_t> Put(absl::string_view bytes) override {
    error_code error;
    const size_t used = this->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
    if (error && error != http::error::need_more)
      return Error("it is malformed: ", error.message());
    finished = this->is_done();
    if (!this->is_header_done()) return Error("its head is malformed");
    // The head says how the body is framed, so the last chunk changes neither.
    is_chunked |= !finished && this->chunked();
    if (is_chunked) return used;
    if (finished) {
      length = 0;
    } else if (const auto given = this->content_length()) {
      length = *given;
    }
    return used;
  }

  void on_request_impl(http::verb /*verb*/, BeastText method, BeastText target, int version,
                       error_code& /*error*/) override {
    head = {.method = std::string(method), .target = std::string(target), .version = version};
  }
  void on_response_impl(int status, BeastText /*reason*/, int version,
                        error_code& /*error*/) override {
    head = {.status = status, .version = version};
  }
  void on_field_impl(http::field /*field*/, BeastText name, BeastText value,
                     error_code& /*error*/) override {
    (is_chunked ? trailers : head.fields).emplace_back(name, value);
  }
  // Some servers end a chunk's line at a bare line feed.
  void on_chunk_header_impl(uint64_t /*size*/, BeastText extensions, error_code& error) override {
    if (extensions.find('\n') != BeastText::npos) error = http::error::bad_chunk_extension;
  }
  size_t on_chunk_body_impl(uint64_t /*left*/, BeastText body, error_code& /*error*/) override {
    if (content != nullptr) content->append(body.data(), body.size());
    return body.size();
  }
  size_t on_body_impl(BeastText body, error_code& /*error*/) override { return body.size(); }
  void on_header_impl(error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/,
                         error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}
};

HttpReader::HttpReader(Of of) {
  if (of == Of::kRequest) {
    parser_ = std::make_unique<BeastParser<true>>(false);
  } else {
    parser_ = std::make_unique<BeastParser<false>>(of == Of::kResponseWithoutBody);
  }
}

HttpReader::~HttpReader() = default;

HttpHead& HttpReader::head() { return parser_->head; }
std::optional<uint64_t> HttpReader::length() const { return parser_->length; }
bool HttpReader::chunked() const { return parser_->is_chunked; }
bool HttpReader::done() const { return parser_->finished; }
const HttpFields& HttpReader::trailers() const { return parser_->trailers; }

absl::StatusOr<size_t> HttpReader::ReadHead(absl::string_view bytes) {
  const size_t blank_line = bytes.substr(0, kMaxHttpHead).find("\r\n\r\n");
  const absl::string_view text = bytes.substr(0, std::min(blank_line, kMaxHttpHead));
  for (size_t at = text.find('\n'); at != absl::string_view::npos; at = text.find('\n', at + 1)) {
    if (at == 0 || text[at - 1] != '\r') return Error("a line does not end in CR LF");
  }
  if (blank_line == absl::string_view::npos) {
    if (bytes.size() < kMaxHttpHead) return 0;
    return Error("its head is past the limit of ", kMaxHttpHead >> 10, " KiB");
  }
  ASSIGN_OR_RETURN(const size_t size, parser_->Put(bytes.substr(0, blank_line + 4)));
  if (parser_->is_request) RETURN_IF_ERROR(CheckFraming(head(), text));
  return size;
}

absl::StatusOr<size_t> HttpReader::ReadChunks(absl::string_view bytes, std::string* content) {
  parser_->content = content;
  size_t total = 0;
  for (size_t used = 1; used > 0 && total < bytes.size() && !done(); total += used) {
    ASSIGN_OR_RETURN(used, parser_->Put(bytes.substr(total)));
  }
  if (!done() && bytes.size() - total > kMaxHttpHead) return Error("a chunk's head is too long");
  return total;
}

}  // namespace picket
