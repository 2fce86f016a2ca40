#include "audit/trail/verify.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <optional>
#include <string>

#include "audit/analysis/redaction.h"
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
  explicit Verifier(const TrustedKeys* keys) : trusted_(keys) {}

  void Add(const Record& record, size_t line) {
    current_.seq = record.seq();
    const absl::string_view prev = record.header().prev;
    current_.prev.assign(prev.data(), prev.size());
    const absl::string_view original = OriginalHashOf(record.line());
    current_.hash = original.empty() ? Sha256(record.line()) : std::string(original);
    if (!original.empty()) result_.redacted++;
    current_.line = line;
    if (suspect_) return NoteLaterRecord();
    if (ended_ && !result_.next.empty() && current_.seq == 0) BeginNextPiece(record);
    if (ended_ || !Follows(current_) || !Accept(record)) {
      suspect_ = current_;
      return;
    }
    std::swap(last_, current_);
    result_.records++;
  }

  Verification Finish(const absl::Status& read, bool torn) {
    if (suspect_) {
      Diagnose();
    } else if (!read.ok()) {
      result_.state = TrailState::kDamaged;
      result_.seq = result_.records;
      result_.detail = Printable(read.message());
    } else if (ended_ && torn) {
      Set(TrailState::kInserted, last_.seq + 1, last_.line + 1, "follows the end");
    } else if (piece_missing_at_ > 0) {
      Set(TrailState::kRemoved, 0, piece_missing_at_,
          "begins a piece that does not follow the one before it");
    } else if (ended_ && result_.redacted > 0) {
      result_.state = TrailState::kRedacted;
      result_.detail =
          absl::StrCat(Counted(result_.records, "record"), ", finished and signed, but what ",
                       result_.redacted, " redacted ones say is not proved");
    } else if (ended_ && expects_exec_) {
      result_.state = TrailState::kUnseen;
      result_.detail = Counted(result_.records, "record") +
                       ", finished and signed, but its command was never seen to start, so the "
                       "sensor did not watch this run";
    } else {
      result_.state = ended_ ? TrailState::kWhole : TrailState::kCut;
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
  void BeginNextPiece(const Record& record) {
    const auto* start = record.As<StartRecord>();
    if (start == nullptr || !start->previous || start->previous->record.empty()) return;
    if (piece_missing_at_ == 0 &&
        std::ranges::count(result_.last_hashes, start->previous->record) == 0)
      piece_missing_at_ = current_.line;
    ended_ = false;
    last_ = {.seq = -1, .hash = std::string(64, '0')};
    result_.next.clear();
    result_.last_hashes.clear();
  }

  void NoteStart(const StartRecord& start) {
    named_key_ = start.key.value_or("");
    if (trusted_ != nullptr) {
      const PublicKey* named = trusted_->Find(named_key_);
      key_ = named != nullptr ? *named : trusted_->all().front();
    } else if (const absl::StatusOr<PublicKey> named = PublicKey::Parse(named_key_, "");
               named.ok()) {
      key_ = *named;
    }
    if (result_.records > 0) return;
    result_.previous_hash = start.previous ? start.previous->record : "";
    // A container may be made and never started.
    expects_exec_ = result_.previous_hash.empty() && start.tier != "pod";
  }

  // Takes in a record that is in its place in the chain. False if its signature does not hold.
  bool Accept(const Record& record) {
    if (current_.seq == 0) {
      const StartRecord none;
      NoteStart(record.Is<StartRecord>() ? *record.As<StartRecord>() : none);
    }
    if (expects_exec_ && record.Is<ExecRecord>()) expects_exec_ = record.judgement().by_runtime();
    const auto* end = record.As<EndRecord>();
    if (end != nullptr) {
      expects_exec_ &= end->reason_name == ToJson(EndReason::kExited).get<std::string>() &&
                       end->error.value_or("").empty();
      result_.next = end->next.value_or("");
    }
    // Only these come after the record that the next piece names.
    if (record.Is<PolicyRecord, CheckpointRecord, EndRecord>()) {
      result_.last_hashes.push_back(current_.prev);
    } else {
      result_.last_hashes.clear();
    }
    if (const auto* gap = record.As<GapRecord>()) {
      result_.gaps++;
      result_.lost += gap->lost;
    }
    const auto* checkpoint = record.As<CheckpointRecord>();
    if (checkpoint == nullptr && end == nullptr) return true;
    const absl::string_view signature = end != nullptr ? end->signature : checkpoint->signature;
    absl::string_view head = record.line();
    const bool is_last =
        absl::ConsumeSuffix(&head, absl::StrCat(",\"signature\":\"", signature, "\"}"));
    if (key_ && (end != nullptr ? !is_last || !key_->Verifies(EndMessage(head), signature)
                                : !key_->Verifies(CheckpointMessage(record.header().sandbox,
                                                                    current_.seq, current_.prev),
                                                  signature)))
      return false;
    ended_ = end != nullptr;
    if (key_) result_.key = key_->hex();
    result_.signed_records = result_.records + (ended_ ? 1 : 0);
    return true;
  }

  // The records after the first one that does not fit show which is at fault, and how.
  void NoteLaterRecord() {
    if (!next_) next_ = current_;
    expected_comes_ |= Follows(current_);
    is_chained_ |= current_.hash == suspect_->prev;
    is_doubled_ |= current_.seq == suspect_->seq;
  }

  void Set(TrailState state, int64_t seq, size_t line, const std::string& what) {
    result_.state = state;
    result_.seq = seq;
    result_.line = line;
    result_.detail = absl::StrCat("record ", seq, " (line ", line, ") ", what);
  }

  void Diagnose() {
    const Link& suspect = *suspect_;
    const int64_t expected = last_.seq + 1;
    const bool next_links_to_it = next_ && next_->prev == suspect.hash;
    const auto report = [this](TrailState state, const Link& link) {
      Set(state, link.seq, link.line, absl::StrCat("was ", StateName(state)));
    };
    if (ended_)
      return Set(TrailState::kInserted, suspect.seq, suspect.line, "was inserted after the end");
    if (Follows(suspect)) return DiagnoseSignature(next_links_to_it);
    if (suspect.seq < expected)
      return report(TrailState::kInserted,
                    next_links_to_it && suspect.prev == last_.prev && suspect.hash != last_.hash
                        ? last_
                        : suspect);
    if (expected_comes_ && (suspect.seq == expected || is_doubled_ || !is_chained_))
      return report(TrailState::kInserted, suspect);
    if (expected_comes_)
      return Set(TrailState::kReordered, expected, suspect.line,
                 absl::StrCat("was reordered: record ", suspect.seq, " is in its place"));
    if (suspect.seq == expected)
      return report(TrailState::kEdited,
                    expected > 0 && (next_links_to_it || !next_) ? last_ : suspect);
    if (suspect.prev == last_.hash)
      return Set(TrailState::kEdited, expected, suspect.line, "was edited");
    Set(TrailState::kRemoved, expected, suspect.line,
        absl::StrCat("was removed: the next one there is record ", suspect.seq));
  }

  void DiagnoseSignature(bool next_links_to_it) {
    const Link& suspect = *suspect_;
    if (named_key_ != key_->hex() && result_.signed_records == 0)
      return Set(TrailState::kOtherKey, suspect.seq, suspect.line,
                 absl::StrCat("is not signed by ",
                              trusted_ != nullptr && trusted_->all().size() > 1
                                  ? absl::StrCat("any of the ", trusted_->all().size(), " keys")
                                  : "the key " + key_->hex(),
                              "; the trail says that its key is ", Quoted(named_key_)));
    if (!next_links_to_it)
      return Set(TrailState::kEdited, suspect.seq, suspect.line,
                 "was edited: its signature does not hold");
    Set(TrailState::kRewritten, suspect.seq, suspect.line,
        absl::StrCat(
            "has a signature that does not hold: the chain was rewritten at or after record ",
            result_.signed_records));
  }

  const TrustedKeys* trusted_;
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

TrailCheck::TrailCheck(const TrustedKeys* keys) : verifier_(std::make_unique<Verifier>(keys)) {}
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

absl::StatusOr<Verification> VerifyTrail(const std::string& path, const TrustedKeys& keys) {
  ASSIGN_OR_RETURN(TrailReader reader, TrailReader::OpenStored(path));
  TrailCheck check(&keys);
  check.ForEach(reader, [](const Record&) { return absl::OkStatus(); }).IgnoreError();
  return check.result();
}

}  // namespace picket
