// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Everything that the sensor and user space both read: match tables, sandboxes and events.
#ifndef PICKET_BPF_ABI_H_
#define PICKET_BPF_ABI_H_

#include <linux/types.h>

// A launcher and an agent must agree on it. Raised with every change to this file, but for an
// addition that an earlier sensor can go without: a map, a fact, or a field at the end of
// pk_sandbox, pk_control or pk_process whose zero changes nothing.
enum { PK_ABI_VERSION = 5 };
// Raised with an addition that some rules cannot go without. Their tables say so.
enum { PK_REVISION = 2 };

enum pk_limit {
  PK_ARENA_BYTES = 16 << 20,  // the tables of all running sandboxes together
  PK_MAX_TABLE_BYTES = 8 << 20,
  PK_MAX_SANDBOXES = 1024,
  PK_MAX_TESTS = 1 << 16,
  PK_MAX_LINEAGE_TESTS = 512,
  PK_LINEAGE_WORDS = PK_MAX_LINEAGE_TESTS / 64,
  PK_MAX_MARKS = 64,
  PK_MAX_RATES = 64,
  PK_MAX_MATCHED = 256,
  PK_MAX_LITERAL = 255,
  PK_MAX_AFFIX = 64,
  PK_MAX_PROBES = 8,
  PK_MAX_PATH = 4096,
  PK_MAX_ARGS = 32768,
  PK_MAX_ANCHOR = 1024,
  PK_SYSCALLS = 512,
  PK_FOREIGN_CALL = PK_SYSCALLS - 1,  // stands for any call of another ABI
  PK_MAX_WRITTEN = 1 << 17,           // entries of one sandbox in the map of written files
  PK_MAX_ORIGINS = 1 << 16,           // of one sandbox, before it keeps only files that rules name
  PK_MAX_OWN_MOUNTS = 16,
  PK_RING_BYTES = 4 << 20,
  PK_DOORBELL_BYTES = 64 << 10,
  PK_MAX_HOST_PORTS = 32,
  PK_MAX_NAMES = 4096,    // of one sandbox; then the oldest virtual address is given anew
  PK_MAX_TICKETS = 2048,  // the same, for tickets
};

// ---- Match tables. Offsets count bytes from the start of one policy's tables; 0 is "none".

enum pk_kind {
  PK_EXEC,
  PK_FILE,
  PK_CONNECT,
  PK_SYSCALL,
  PK_DNS,
  PK_HTTP,
  PK_FORK,
  PK_EXIT,
  // Only a gateway has these four.
  PK_CLOSE,
  PK_MODEL,
  PK_TOOL,
  PK_TOOL_RESULT,
  PK_LISTEN,
};
enum { PK_KINDS = PK_EXIT + 1 };

enum pk_action { PK_RECORD, PK_ALERT, PK_DENY, PK_FREEZE, PK_KILL };

enum pk_access {
  PK_READ = 1,
  PK_WRITE = 2,
  PK_CREATE = 4,
  PK_DELETE = 8,
  PK_RENAME = 16,
  PK_LINK = 32,
  PK_CHMOD = 64,
  PK_CHANGE = 126,
};

enum pk_protocol { PK_TCP = 1, PK_UDP = 2, PK_UNIX = 4, PK_ICMP = 8 };

enum pk_fact { PK_WRITTEN = 1, PK_STDIN_PIPE = 2, PK_EXISTS = 4, PK_FAILED = 8, PK_OUTSIDE = 16 };

// An exec's standard input is an IP socket. No exec has the fact whose bit this is.
#define PK_STDIN_SOCKET PK_FAILED

// Where a file's content is known to come from. An event has at most one among its facts.
enum pk_origin { PK_FROM_SANDBOX = 32, PK_FROM_COMMIT = 64, PK_FROM_KEPT = 128, PK_ORIGINS = 224 };

// Fields that could not be read or judged whole.
enum pk_unknown {
  PK_UNKNOWN_PATH = 1,
  PK_UNKNOWN_ARGS = 2,
  PK_UNKNOWN_PROGRAM = 4,
  PK_UNKNOWN_PARENT = 8,
  PK_UNKNOWN_ANCESTOR = 16,
  PK_UNKNOWN_WRITTEN = 32,
  PK_UNKNOWN_HOST = 64,
  PK_UNKNOWN_RULES = 128,   // more rules matched than an event can name
  PK_UNKNOWN_RESULT = 256,  // of a call that is still under way; never in an event
};

// Each kind of subject has its own tree of patterns.
enum pk_root {
  PK_ROOT_FILE,
  PK_ROOT_SOCKET,   // also the paths of HTTP requests
  PK_ROOT_PROGRAM,  // patterns of `match`, which any name of the program satisfies
  PK_ROOT_TRUSTED,  // patterns of `except`, which only its true path satisfies
  PK_ROOT_ARG,
  PK_ROOT_COMMAND,
  PK_ROOT_HOST,
  PK_ROOT_METHOD,
  PK_ROOTS,
};

enum pk_anchor { PK_AT_WORKSPACE, PK_AT_HOME, PK_AT_ROOT, PK_ANCHORS = 4 };

// A text has no anchors, so those places among its roots are spare.
enum pk_spare {
  PK_TREE_OPTIONS = 0,  // these three are of PK_ROOT_ARG
  PK_TREE_OPERANDS = 1,
  PK_TREE_SUBCOMMANDS = 3,
  PK_TREE_GRAMMARS = 0,    // of PK_ROOT_COMMAND
  PK_NEEDED_REVISION = 0,  // these two are of PK_ROOT_METHOD, and are numbers
  PK_NEEDS_REQUESTED_PATHS = 1,
};

struct pk_list {
  __u32 offset;
  __u32 count;
};

struct pk_tables {
  __u32 roots[PK_ROOTS][PK_ANCHORS];
  __u32 rules;
  __u32 triggers;  // a pk_list of rules for each test
  __u32 buckets;   // a pk_list of edges for each hash bucket
  __u32 bucket_mask;
  __u64 size;  // of all the tables, in bytes
  struct pk_list all_rules[PK_KINDS];
  struct pk_list untriggered_rules[PK_KINDS];
  __u64 named_syscalls[PK_SYSCALLS / 64];
};

// A position in a tree of patterns, between two components.
struct pk_node {
  __u64 prefix_lengths;  // bit n: an edge leaves here by a prefix of n + 1 bytes
  __u64 suffix_lengths;
  __u64 first_bytes;  // bit n: such a prefix begins with a byte that is n modulo 64
  __u64 last_bytes;
  __u32 has_literals;
  __u32 any;   // reached by `*`
  __u32 deep;  // reached by `**`, and never left
  __u32 unused;
  struct pk_list globs;
  struct pk_list tests;  // hold when the subject ends here
  struct pk_list below;  // tests of read rules that can hold further down
};

enum pk_edge_kind { PK_LITERAL, PK_PREFIX, PK_SUFFIX };

struct pk_edge {
  __u32 from;  // a node's offset plus a pk_edge_kind
  __u32 hash;
  __u32 text;
  __u32 size;
  __u32 to;
};

struct pk_glob {
  __u32 tokens;
  __u32 to;
};

// A token below 256 is that byte; one above these is PK_TOKEN_SET plus the offset of a bitmap.
enum pk_token { PK_TOKEN_END = 256, PK_TOKEN_STAR, PK_TOKEN_CHARACTER_TAIL, PK_TOKEN_SET };

enum pk_op {
  PK_OP_TEST,      // a: test
  PK_OP_SELF,      // a: lineage test
  PK_OP_PARENT,    // a: lineage test
  PK_OP_ANCESTOR,  // a: lineage test
  PK_OP_MARKED,    // a: mark
  PK_OP_ACCESS,    // a: any of these pk_access bits
  PK_OP_PROTOCOL,  // a: any of these pk_protocol bits
  PK_OP_FACT,      // a: pk_fact, b: its expected value
  PK_OP_PORT,      // a to b
  PK_OP_CIDR,      // a: offset of a pk_cidr
  PK_OP_SYSCALL,   // a: number
  PK_OP_ARGUMENT,  // a: offset of a pk_argument
};

// A rule is a run of clauses, `match` first; a clause needs all its groups; a group any term.
enum pk_term_end { PK_ENDS_GROUP = 1, PK_ENDS_CLAUSE = 2 };

struct pk_term {
  __u8 op;
  __u8 ends;
  __u16 unknown;  // the pk_unknown bit that leaves this term undecided
  __u32 a;
  __u32 b;
};

struct pk_cidr {
  __u64 address[2];
  __u64 mask[2];
};

struct pk_argument {
  __u32 syscall;
  __u32 index;
  __u32 mask;
  __u32 value;
};

struct pk_rule {
  struct pk_list terms;
  __u64 marks;
  __u64 rate_window_ns;  // 0 without a rate
  __u32 rate_count;
  __u8 rate_slot;
  __u8 action;
  __u8 audit;
  __u8 kind;
};

// ---- Sandboxes

// Which lineage tests a process and its ancestors satisfy.
struct pk_lineage {
  __u64 self[PK_LINEAGE_WORDS];
  __u64 parent[PK_LINEAGE_WORDS];
  __u64 ancestors[PK_LINEAGE_WORDS];
  __u64 script[PK_LINEAGE_WORDS];  // those of `match` that the running script's name satisfies
  __u64 unknown;
};

// The reads that a lean trail only counts.
enum pk_left_out { PK_REPEATED_READS, PK_FAILED_LOOKUPS };

// Of the map of processes, by their IDs on the host.
struct pk_process {
  __u64 cgroup;
  __u64 id;
  __u64 parent_id;
  __u32 pid;
  __u32 flags;
  struct pk_lineage lineage;
  // For the cache of reads. These three are keyed hashes; without `reader`, nothing is cached.
  __u64 program;      // of its program's names
  __u64 script;       // of the name of the script that its last exec ran, if any
  __u64 reader;       // of `program` and `lineage`
  __u64 left_out[2];  // by pk_left_out: its reads that no event has told of yet
};

// What ties shared tables to one sandbox.
struct pk_binding {
  __u64 tables;      // an offset in the arena; outside the kernel, an address
  __u64 generation;  // how often the policy has changed
  __u64 marks;
  __u64 rates[PK_MAX_RATES];  // the window's number above, its count below
  __u32 anchor_sizes[2];
  __u8 anchors[2][PK_MAX_ANCHOR + 8];
};

enum pk_state { PK_RUNNING, PK_FREEZING, PK_KILLING };

// A mount that only sandboxes can write, so that all its files have one origin.
struct pk_own_mount {
  __u32 id;
  __u32 origin;  // 0 ends the list
};

// One page, so that a supervisor maps its own sandbox and no other.
struct __attribute__((aligned(4096))) pk_sandbox {
  struct pk_binding binding;
  __u64 cgroup;
  __u64 start_ns;
  __u64 relay_pipe;  // the inode of a stdin that only Picket made a pipe
  __u64 processes;
  __u64 queued_bytes;
  __u64 drained_bytes;  // written by the agent
  __u64 lost;
  __u64 written_files;
  __u64 markings;  // events that set a mark, new or not; raised after the mark is set
  __u64 tickets;
  // These four are the agent's, for the one that comes after it.
  __u64 run;        // tells this sandbox from any other of its name
  __u64 unwritten;  // events that have left the ring, and may not be in the trail yet
  __u32 has_gateway;
  __u32 handed_over;  // the last agent left in good order
  __u32 state;
  __u32 freeze_rule;  // rules here are indexes plus one
  __u32 kill_rule;
  __u32 held_pid;   // the process that set off a freeze, stopped until the rest are frozen
  __u32 held_dies;  // only its death can deny what it did
  // The cgroup holds a runtime, whose workload is out of sight. Only what matches a rule is
  // recorded.
  __u32 runtime;
  __u16 host_ports[PK_MAX_HOST_PORTS];
  // Where a workload may make network namespaces: the cookie of the one that has the gateway.
  __u64 own_network;
  // A container that Picket did not launch. It has a real network, and no seccomp filter of
  // Picket's.
  __u32 attached;
  __u32 gateway_port;        // of such a container; 0 while it has no gateway
  __u32 plain_sockets_only;  // of the IP protocols, it may use only those that the hooks see
  __u32 changing;            // the agent has frozen it, to change its policy
  __u32 freeze_reasons;      // user space's: the FreezeReason bits that keep the cgroup frozen
  __u32 held_pid_namespace;  // the inode of the namespace in which `held_pid` counts
  __u64 origins;             // its entries in that map
  __u64 changes_by_name;     // calls that may have moved a file's ctime, but not its content
  struct pk_own_mount own_mounts[PK_MAX_OWN_MOUNTS];
  // Part of each key in the cache of reads, so a new value empties it. With 0, every read is
  // reported.
  __u64 read_epoch;
};

// State of the whole sensor, mapped by the agent.
struct pk_control {
  __u64 cgroup_levels;  // bit n: some sandbox is n levels below the root
  __u64 stopping;       // nonzero while a sandbox may be waiting for its supervisor
  __u16 watchers[PK_SYSCALLS];
  __u64 has_attached;
  __u64 has_stamps;  // until then, no write needs a look
};

struct pk_written_key {
  __u64 cgroup;
  __u64 device;  // 0 where `identity` is the hash of a path
  __u64 identity;
};

struct pk_origin_key {
  __u64 cgroup;
  __u64 mount;  // its ID; or PK_TIME_GIVEN, where `inode` is an mtime that the workload has set
  __u64 inode;
};
#define PK_TIME_GIVEN (1ULL << 32)

// A file as it was when its origin was last certain. Times are in nanoseconds.
struct pk_stamp {
  __u64 ctime;  // 0 on a file server, where `mtime` is the latest that the file may have
  __u64 mtime;
  __u64 size;
  __u64 changes_by_name;  // the sandbox's count then
  __u32 generation;       // of the inode; 0 where it is not known
  __u32 origin;
};

// ---- The way to the gateway. Addresses here are in host order.

// The gateway listens on this port of all of a launched sandbox's 127.0.0.0/8, which no workload
// can bind.
#define PK_GATEWAY_PORT 53
// A steered socket goes to this address plus the number of its ticket.
#define PK_TICKET_BASE 0x7f800000U
#define PK_TICKET_MASK 0x007fffffU
// A name's virtual addresses are 198.19.128.0 and fd70:6963:6b65:7400::, plus its index.
#define PK_VIRTUAL_IPV4 0xc6138000U
#define PK_VIRTUAL_IPV6 0xfd7069636b657400ULL

// Of the maps of names and of tickets.
struct pk_index_key {
  __u64 cgroup;
  __u64 index;
};

struct pk_name {
  __u64 address[2];  // the first that the name resolved to
  __u64 size;
  __u8 text[PK_MAX_LITERAL + 1];
};

// Tells the gateway who is behind a connection or a look-up, and what the kernel allowed.
struct pk_ticket {
  struct pk_name destination;  // without text, unless it was reached by a virtual address
  struct pk_lineage lineage;
  __u64 process;
  __u64 parent_process;
  __u64 markings;
  __u64 generation;
  __u64 own_marks;  // those that this connection was the first to set
  __u32 number;
  __u32 pid;
  __u32 host_pid;
  __u16 port;
  __u16 kind;  // PK_CONNECT or PK_DNS
};

// ---- Events

enum pk_outcome { PK_HAPPENED, PK_REFUSED, PK_KILLED };

enum pk_event_flag {
  PK_UNRESOLVED = 1,
  PK_PROCESS_KILLED = 2,
  PK_EXCHANGE = 4,
  PK_PROBE = 8,  // libc asking for a route to sort addresses by; not judged
  PK_OF_RUNTIME = 16,
};

// What an event's `arguments` hold where it is no syscall's.
enum pk_argument_use {
  PK_EXEC_USER = 0,  // the effective user's ID, and the bits below
  PK_EXEC_CAPABILITIES = 1,
  PK_EXEC_DEVICE = 2,  // this and the next three identify the program's file
  PK_EXEC_INODE = 3,
  PK_EXEC_CTIME = 4,
  PK_EXEC_SIZE = 5,
  PK_FILE_DETAIL = 2,  // a mode, and the bits below
};
// In place of the ring's descriptor, where io_uring_enter stands for one operation of a ring.
#define PK_RING_OPERATION 0xfffffffeU
#define PK_HAS_TRAITS (1ULL << 32)
#define PK_HAS_TERMINAL (1ULL << 33)
#define PK_IS_PRIVILEGED (1ULL << 34)
#define PK_HAS_MODE (1ULL << 32)
#define PK_TRUNCATES (1ULL << 33)

struct pk_span {
  __u32 start;
  __u32 size;
};

// Followed by `text_size` bytes, which the spans index, then by `matched_count` 16-bit rules.
struct pk_event {
  __u64 cgroup;
  __u64 mono_ns;
  __u64 lost;  // the sandbox's losses so far, which places a gap
  __u64 process;
  __u64 parent_process;
  __u64 marks;
  __u64 new_marks;
  __u64
      address[2];  // IPv6, or IPv4 mapped into it; for a file or an exit, the process's `left_out`
  __u64 arguments[6];
  struct pk_span path;     // exec: the program
  struct pk_span target;   // exec: the name it was invoked by; http: the method
  struct pk_span through;  // exec: a script's interpreter, as its first line names it
  struct pk_span cwd;      // file: the path as it was requested, where the tables ask for it
  struct pk_span args;     // each ends in a zero byte; file: a new symlink's target, without one
  struct pk_span host;
  __u32 pid;
  __u32 host_pid;
  __u32 text_size;
  __u32 matched_count;
  __u32 number;  // a syscall's, a ticket's, or a wait status
  __u32 error;
  __u16 port;
  __u16 unknown;
  __u16 deciding_rule;
  __u16 generation;
  __u8 kind;
  __u8 access;
  __u8 protocol;
  __u8 facts;
  __u8 flags;
  __u8 verdict;   // the strongest action, audit mode included
  __u8 enforced;  // the strongest action to carry out
  __u8 outcome;
};

#ifdef __cplusplus
#define PK_STATIC_ASSERT static_assert
#else
#define PK_STATIC_ASSERT _Static_assert
#endif
PK_STATIC_ASSERT(sizeof(struct pk_event) == 208, "both compilers must lay events out alike");
PK_STATIC_ASSERT(sizeof(struct pk_sandbox) == 4096, "a sandbox is mapped as one page");

#endif  // PICKET_BPF_ABI_H_
