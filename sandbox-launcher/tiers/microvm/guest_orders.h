// What the host tells a guest to do. Each travels as CBOR, in a frame of type kOrder.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_ORDERS_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_ORDERS_H_

#include <string>
#include <variant>
#include <vector>

#include "base/message.h"
#include "sandbox-launcher/origins/committed_files.h"
#include "sandbox-launcher/tiers/microvm/guest_config.h"

namespace picket {

struct GuestCommand {
  static constexpr const char* kOp = "command";
  int32_t number = 0;
  std::string spec;    // an InitSpec, with all that follows it
  bool piped = false;  // the caller's own stdin is a pipe
  std::vector<int>
      streams;  // for each descriptor, the position of its stream; -1 for the null device
  std::vector<int> inputs;  // those of the positions that the workload reads
  PICKET_FIELDS(number, spec, piped, streams, inputs)
};

struct GuestStart {
  static constexpr const char* kOp = "start";
  GuestCommand main;
  Bytes tables;
  int64_t mono_ns = 0;  // the time since the sandbox's start, on the host
  std::vector<uint16_t> host_ports;
  uint64_t marks = 0;
  PICKET_FIELDS(main, tables, mono_ns, host_ports, marks)
};

struct GuestTables {
  static constexpr const char* kOp = "tables";
  Bytes tables;
  uint64_t generation = 0;
  std::vector<uint16_t> host_ports;
  PICKET_FIELDS(tables, generation, host_ports)
};

// Says which name the virtual address with this index has.
struct GuestName {
  static constexpr const char* kOp = "name";
  uint32_t index = 0;
  std::string host;
  std::string ip;
  PICKET_FIELDS(index, host, ip)
};

struct GuestMarks {
  static constexpr const char* kOp = "marks";
  uint64_t marks = 0;
  PICKET_FIELDS(marks)
};

// Adds to the guest's $PICKET_DENIALS, and lets those readers go on whose question it answers.
struct GuestDenials {
  static constexpr const char* kOp = "denials";
  std::string lines;
  uint64_t answered = 0;
  PICKET_FIELDS(lines, answered)
};

// Comes before the start.
struct GuestCommitted : CommittedFiles {
  static constexpr const char* kOp = "committed";
};

struct GuestResume {
  static constexpr const char* kOp = "resume";
};

struct GuestEnd {
  static constexpr const char* kOp = "end";
  bool flush = false;  // what the workload has sent may still leave
  PICKET_FIELDS(flush)
};

using GuestOrder = std::variant<GuestConfig, GuestStart, GuestCommand, GuestTables, GuestName,
                                GuestMarks, GuestDenials, GuestCommitted, GuestResume, GuestEnd>;

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_ORDERS_H_
