#include "audit/trail/verify.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <optional>
#include <string>

#include "audit/trail/trail_writer.h"
#include "base/text.h"

namespace picket {

namespace {

struct Link {
  int64_t seq = 0;
  std::string prev;
  std::string hash;
  size_t line = 0;
};

}  // namespace

class TrailCheck::Verifier {
 public:
  explicit Verifier(std::optional<PublicKey> key) : key_(std::move(key)) {}

  void Add(const Record& record, size_t line) {
    current_.seq = record.Number("/seq").value_or(0);
    const absl::string_view prev = record.Text("/prev");
    current_.prev.assign(prev.data(), prev.size());
    current_.hash = Sha256(record.line());
    current_.line = line;
    if (suspect_) return LookPast();
    if (ended_ && !result_.next.empty() && current_.seq == 0) BeginNextPiece(record);
    if (ended_ || !Follows(current_) || !IsSound(record)) {
      suspect_ = current_;
      return;
    }
    std::swap(last_, current_);
    result_.records++;
  }

  Verification Finish(const absl::Status& read, bool torn) {
    if (suspect_) {
      Blame();
    } else if (!read.ok()) {
      result_.state = "damaged";
      result_.seq = result_.records;
      result_.detail = Printable(read.message());
    } else if (ended_ && torn) {
      Set("inserted", last_.seq + 1, last_.line + 1, "follows the end");
    } else if (piece_missing_at_ > 0) {
      Set("removed", 0, piece_missing_at_, "begins a piece that does not follow the one before it");
    } else if (ended_ && expects_exec_) {
      result_.state = "unseen";
      result_.detail = Counted(result_.records, "record") +
                       ", finished and signed, but its command was never seen to start, so the "
                       "sensor did not watch this run";
    } else {
      result_.state = ended_ ? "whole" : "cut";
      result_.detail =
          ended_ ? Counted(result_.records, "record") + ", finished and signed"
                 : absl::StrCat("it has no end record, and stops ",
                                torn ? "in the middle of line " : "after line ",
                                last_.line + (torn ? 1 : 0), "; the first ", result_.signed_records,
                                " of its ", Counted(result_.records, "record"), " are signed");
    }
    return result_;
  }

 private:
  bool Follows(const Link& link) const {
    return link.seq == last_.seq + 1 && link.prev == last_.hash;
  }

  // A copy of a run has its pieces end to end.
  void BeginNextPiece(const Record& start) {
    if (start.Text("/previous/record").empty()) return;
    if (piece_missing_at_ == 0 &&
        std::ranges::count(result_.last_hashes, start.Text("/previous/record")) == 0)
      piece_missing_at_ = current_.line;
    ended_ = false;
    last_ = {.seq = -1, .hash = std::string(64, '0')};
    result_.next.clear();
    result_.last_hashes.clear();
  }

  void NoteStart(const Record& start) {
    named_key_ = std::string(start.Text("/key"));
    if (const auto named = key_ || named_key_.size() != 64 ||
                                   !std::ranges::all_of(named_key_, absl::ascii_isxdigit)
                               ? Error("it is not needed")
                               : PublicKey::Read(named_key_);
        named.ok())
      key_ = *named;
    if (result_.records > 0) return;
    result_.previous_hash = std::string(start.Text("/previous/record"));
    // A container may be made and never started.
    expects_exec_ = result_.previous_hash.empty() && start.Text("/tier") != "pod";
  }

  // Of a record that is in its place in the chain.
  bool IsSound(const Record& record) {
    const absl::string_view type = record.Text("/type");
    if (current_.seq == 0) NoteStart(record);
    if (type == "exec" && record.Text("/sensor") != "host") expects_exec_ = false;
    if (type == "end" && (record.Text("/reason") != "exited" || !record.Text("/error").empty()))
      expects_exec_ = false;
    if (type == "end") result_.next = std::string(record.Text("/next"));
    // Only these come after the record that the next piece names.
    if (type == "policy" || type == "checkpoint" || type == "end") {
      result_.last_hashes.push_back(current_.prev);
    } else {
      result_.last_hashes.clear();
    }
    if (type == "gap") {
      result_.gaps++;
      result_.lost += record.Number("/lost").value_or(0);
    }
    if (type != "checkpoint" && type != "end") return true;
    const absl::string_view signature = record.Text("/signature");
    absl::string_view head = record.line();
    const bool is_last =
        absl::ConsumeSuffix(&head, absl::StrCat(",\"signature\":\"", signature, "\"}"));
    if (key_ && (type == "end" ? !is_last || !key_->Verifies(EndMessage(head), signature)
                               : !key_->Verifies(CheckpointMessage(record.Text("/sandbox"),
                                                                   current_.seq, current_.prev),
                                                 signature)))
      return false;
    ended_ = type == "end";
    result_.signed_records = result_.records + (ended_ ? 1 : 0);
    return true;
  }

  // What comes after the first misfit tells which record is at fault, and how.
  void LookPast() {
    if (!next_) next_ = current_;
    expected_comes_ |= Follows(current_);
    is_chained_ |= current_.hash == suspect_->prev;
    is_doubled_ |= current_.seq == suspect_->seq;
  }

  void Set(const char* state, int64_t seq, size_t line, const std::string& what) {
    result_.state = state;
    result_.seq = seq;
    result_.line = line;
    result_.detail = absl::StrCat("record ", seq, " (line ", line, ") ", what);
  }

  void Blame() {
    const Link& suspect = *suspect_;
    const int64_t expected = last_.seq + 1;
    const bool is_vouched_for = next_ && next_->prev == suspect.hash;
    const auto blame = [this](const char* state, const Link& link) {
      Set(state, link.seq, link.line, absl::StrCat("was ", state));
    };
    if (ended_) return Set("inserted", suspect.seq, suspect.line, "was inserted after the end");
    if (Follows(suspect)) return BlameSignature(is_vouched_for);
    if (suspect.seq < expected)
      return blame("inserted",
                   is_vouched_for && suspect.prev == last_.prev && suspect.hash != last_.hash
                       ? last_
                       : suspect);
    if (expected_comes_ && (suspect.seq == expected || is_doubled_ || !is_chained_))
      return blame("inserted", suspect);
    if (expected_comes_)
      return Set("reordered", expected, suspect.line,
                 absl::StrCat("was reordered: record ", suspect.seq, " is in its place"));
    if (suspect.seq == expected)
      return blame("edited", expected > 0 && (is_vouched_for || !next_) ? last_ : suspect);
    if (suspect.prev == last_.hash) return Set("edited", expected, suspect.line, "was edited");
    Set("removed", expected, suspect.line,
        absl::StrCat("was removed: the next one there is record ", suspect.seq));
  }

  void BlameSignature(bool is_vouched_for) {
    const Link& suspect = *suspect_;
    if (named_key_ != key_->hex() && result_.signed_records == 0)
      return Set("other-key", suspect.seq, suspect.line,
                 absl::StrCat("is not signed by the key ", key_->hex(),
                              "; the trail says that its key is ", Quoted(named_key_)));
    if (!is_vouched_for)
      return Set("edited", suspect.seq, suspect.line, "was edited: its signature does not hold");
    Set("rewritten", suspect.seq, suspect.line,
        absl::StrCat(
            "has a signature that does not hold: the chain was rewritten at or after record ",
            result_.signed_records));
  }

  std::optional<PublicKey> key_;
  Verification result_;
  std::string named_key_;
  Link last_{.seq = -1, .hash = std::string(64, '0')};
  Link current_;
  std::optional<Link> suspect_;
  std::optional<Link> next_;
  size_t piece_missing_at_ = 0;  // a line
  bool expects_exec_ = false;
  bool ended_ = false;
  bool expected_comes_ = false;
  bool is_doubled_ = false;
  bool is_chained_ = false;
};

TrailCheck::TrailCheck(std::optional<PublicKey> key)
    : verifier_(std::make_unique<Verifier>(std::move(key))) {}
TrailCheck::~TrailCheck() = default;

void TrailCheck::Add(const Record& record, size_t line) { verifier_->Add(record, line); }

absl::Status TrailCheck::ForEach(TrailReader& reader,
                                 const std::function<absl::Status(const Record&)>& visit) {
  absl::Status read = reader.ForEach([&](const Record& record) {
    Add(record, reader.line_number());
    return visit(record);
  });
  result_ = verifier_->Finish(read, reader.has_unterminated_line());
  return read;
}

absl::StatusOr<Verification> VerifyTrail(const std::string& path, const PublicKey& key) {
  ASSIGN_OR_RETURN(TrailReader reader, TrailReader::OpenStored(path));
  TrailCheck check(key);
  check.ForEach(reader, [](const Record&) { return absl::OkStatus(); }).IgnoreError();
  return check.result();
}

}  // namespace picket
