#include "sandbox-launcher/tiers/microvm/write_back.h"

#include <absl/cleanup/cleanup.h>
#include <ext2fs/ext2fs.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "base/child.h"
#include "base/files.h"
#include "sandbox-launcher/seccomp.h"
#include "sandbox-launcher/tiers/spawn.h"

namespace picket {

namespace {

class Ext4 {
 public:
  using Visit = std::function<absl::Status(const std::string& path, ext2_ino_t number,
                                           const ext2_inode_large& inode)>;

  static absl::StatusOr<Ext4> Open(const Fd& disk) {
    ext2_filsys system = nullptr;
    RETURN_IF_ERROR(Checked(ext2fs_open(absl::StrCat(dup(disk.get())).c_str(), EXT2_FLAG_64BITS, 0,
                                        0, unixfd_io_manager, &system)));
    return Ext4(system);
  }

  // A folder comes before what is in it. The length of a path bounds the depth.
  absl::Status Walk(const Visit& visit, const std::string& path = "",
                    ext2_ino_t folder = EXT2_ROOT_INO) const {
    using Entries = std::map<std::string, ext2_ino_t>;
    Entries entries;
    const auto collect = [](ext2_dir_entry* entry, int /*offset*/, int /*size*/, char* /*block*/,
                            void* found) {
      static_cast<Entries*>(found)->emplace(std::string(entry->name, ext2fs_dirent_name_len(entry)),
                                            entry->inode);
      return 0;
    };
    RETURN_IF_ERROR(
        Checked(ext2fs_dir_iterate(system_.get(), folder, 0, nullptr, collect, &entries)));
    for (const auto& [name, number] : entries) {
      const std::string inner = absl::StrCat(path, "/", name);
      if (name == "." || name == ".." || inner == "/lost+found") continue;
      if (inner.size() >= PATH_MAX) return Error("a path on the guest's disk is too long");
      ext2_inode_large inode{};
      RETURN_IF_ERROR(Checked(ext2fs_read_inode_full(
          system_.get(), number, reinterpret_cast<ext2_inode*>(&inode), sizeof(inode))));
      RETURN_IF_ERROR(visit(inner, number, inode));
      if (S_ISDIR(inode.i_mode)) RETURN_IF_ERROR(Walk(visit, inner, number));
    }
    return absl::OkStatus();
  }

  absl::Status Read(ext2_ino_t number,
                    const std::function<absl::Status(absl::string_view)>& take) const {
    ext2_file_t file = nullptr;
    RETURN_IF_ERROR(Checked(ext2fs_file_open(system_.get(), number, 0, &file)));
    const absl::Cleanup close_file = [file] { ext2fs_file_close(file); };
    std::vector<char> buffer(64 << 10);
    for (unsigned count = 0;;) {
      RETURN_IF_ERROR(Checked(ext2fs_file_read(file, buffer.data(), buffer.size(), &count)));
      if (count == 0) return absl::OkStatus();
      RETURN_IF_ERROR(take({buffer.data(), count}));
    }
  }

 private:
  explicit Ext4(ext2_filsys system) : system_(system, ext2fs_free) {}

  static absl::Status Checked(errcode_t error) {
    initialize_ext2_error_table();
    return error == 0 ? absl::OkStatus()
                      : Error("cannot read the guest's disk: ", error_message(error));
  }

  std::unique_ptr<struct_ext2_filsys, decltype(&ext2fs_free)> system_;
};

WriteBack::Stamp StampOf(ext2_ino_t number, const ext2_inode_large& inode) {
  return {number, inode.i_ctime, inode.i_ctime_extra, inode.i_mode};
}

absl::Status CopyContent(const Ext4& disk, ext2_ino_t number, const ext2_inode_large& inode,
                         const std::string& path) {
  if (S_ISLNK(inode.i_mode)) {
    // A short target is in the inode itself.
    std::string target(reinterpret_cast<const char*>(inode.i_block),
                       inode.i_size < sizeof(inode.i_block) ? inode.i_size : 0);
    if (target.empty())
      RETURN_IF_ERROR(disk.Read(number, [&target](absl::string_view bytes) {
        target = std::string(bytes);
        return absl::OkStatus();
      }));
    return Check(symlink(target.c_str(), path.c_str()), "cannot make a link");
  }
  ASSIGN_OR_RETURN(const Fd file, Open(path, O_WRONLY | O_CREAT | O_EXCL, 0600));
  // Holes stay holes, so that a small disk cannot fill a large one.
  RETURN_IF_ERROR(disk.Read(number, [&file](absl::string_view bytes) {
    return bytes.find_first_not_of('\0') == absl::string_view::npos
               ? Check(lseek(file.get(), static_cast<off_t>(bytes.size()), SEEK_CUR), "cannot seek")
               : WriteAll(file.get(), bytes);
  }));
  const std::array<timespec, 2> times = {
      {{0, UTIME_OMIT}, {inode.i_mtime, inode.i_mtime_extra >> 2}}};
  if (ftruncate(file.get(), static_cast<off_t>(EXT2_I_SIZE(&inode))) != 0 ||
      fchmod(file.get(), inode.i_mode & 0777) != 0 || futimens(file.get(), times.data()) != 0)
    return ErrnoError("cannot finish the file");
  return absl::OkStatus();
}

// A file appears whole, by a rename.
absl::Status CopyOut(const Ext4& disk, ext2_ino_t number, const ext2_inode_large& inode,
                     const std::string& path) {
  if (S_ISDIR(inode.i_mode)) {
    RETURN_IF_ERROR(MakeFolder(path, 0700));
    return Check(chmod(path.c_str(), (inode.i_mode & 0777) | 0700), "cannot set its mode");
  }
  if (!S_ISREG(inode.i_mode) && !S_ISLNK(inode.i_mode)) return absl::OkStatus();
  const std::string staged = ParentOf(path) + "/.picket-write-back";
  unlink(staged.c_str());
  RETURN_IF_ERROR(CopyContent(disk, number, inode, staged));
  return Check(rename(staged.c_str(), path.c_str()), "cannot replace it");
}

// One file that fails does not hold back the rest.
absl::Status CopyChanges(const Ext4& disk, std::map<std::string, WriteBack::Stamp> gone) {
  std::vector<std::tuple<std::string, ext2_ino_t, ext2_inode_large>> changed;
  RETURN_IF_ERROR(
      disk.Walk([&](const std::string& path, ext2_ino_t number, const ext2_inode_large& inode) {
        const auto old = gone.find(path);
        if (old == gone.end() || old->second != StampOf(number, inode))
          changed.emplace_back(path, number, inode);
        if (old != gone.end() && (old->second[3] & S_IFMT) == (inode.i_mode & S_IFMT))
          gone.erase(old);
        return absl::OkStatus();
      }));
  // A folder that has gained files on the host meanwhile stays.
  for (auto entry = gone.rbegin(); entry != gone.rend(); ++entry) std::remove(entry->first.c_str());
  absl::Status first;
  for (const auto& [path, number, inode] : changed) {
    if (const absl::Status copied = CopyOut(disk, number, inode, path); !copied.ok())
      first.Update(Error(path.substr(1), ": ", copied.message()));
  }
  return first;
}

}  // namespace

absl::StatusOr<WriteBack> WriteBack::Prepare(const std::string& file, Fd tree) {
  WriteBack back;
  back.tree_ = std::move(tree);
  ASSIGN_OR_RETURN(back.disk_, Open(file, O_RDWR));
  ASSIGN_OR_RETURN(const Ext4 disk, Ext4::Open(back.disk_));
  RETURN_IF_ERROR(
      disk.Walk([&back](const std::string& path, ext2_ino_t number, const ext2_inode_large& inode) {
        back.before_[path] = StampOf(number, inode);
        return absl::OkStatus();
      }));
  return back;
}

absl::Status WriteBack::Run(const MountPlan& mount_plan) const {
  return RunInChild([&]() -> absl::Status {
    if (unshare(CLONE_NEWNET) != 0 || fchdir(tree_.get()) != 0 || chroot(".") != 0)
      return ErrnoError("cannot enter the folder");
    RETURN_IF_ERROR(DropPrivileges(mount_plan.uid, mount_plan.gid, mount_plan.groups));
    RETURN_IF_ERROR(ForbidSetIdFiles());
    RETURN_IF_ERROR(
        PrepareForExec(std::array{STDERR_FILENO, STDERR_FILENO, STDERR_FILENO, disk_.get()}));
    close_range(4, ~0U, 0);
    ASSIGN_OR_RETURN(const Ext4 disk, Ext4::Open(Fd(3)));
    return CopyChanges(disk, before_);
  });
}

}  // namespace picket
