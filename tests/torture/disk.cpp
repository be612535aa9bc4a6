#include "torture/disk.h"

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <mutex>

namespace freshet::torture {
namespace {

constinit std::mutex disk_mutex;
constinit Disk* watching_disk = nullptr;

// Empty for a file without a name, which no crash leaves behind.
std::string PathOfDescriptor(int descriptor) {
  std::error_code closed;
  const std::string path =
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), closed);
  return path.ends_with(" (deleted)") ? "" : path;
}

}  // namespace

Disk::Disk(const std::string& root, const LiveProgress& progress) : root_(root), progress_(progress) {
  const std::scoped_lock lock(disk_mutex);
  watching_disk = this;
}

Disk::~Disk() {
  const std::scoped_lock lock(disk_mutex);
  watching_disk = nullptr;
}

void Disk::Arm(const Fault& fault) {
  const std::scoped_lock lock(disk_mutex);
  fault_ = fault;
  fault_->after_calls += calls_;
}

void Disk::Mend() {
  const std::scoped_lock lock(disk_mutex);
  fault_.reset();
}

uint64_t Disk::calls() const {
  const std::scoped_lock lock(disk_mutex);
  return calls_;
}

std::optional<size_t> Disk::struck_at() const {
  const std::scoped_lock lock(disk_mutex);
  return struck_at_;
}

bool Disk::MakeRelative(std::string& path) const {
  if (!path.starts_with(root_)) return false;
  path.erase(0, root_.size());
  return true;
}

bool Disk::Strikes(const FileCall& call) {
  const bool needs_no_room = call.kind == FileCall::Kind::kRemove || call.kind == FileCall::Kind::kResize;
  const uint64_t number = calls_++;
  if (!fault_ || number < fault_->after_calls) return false;
  if (fault_->waits_for_log && (call.kind != fault_->waits_for_log || !call.path.ends_with(".log")))
    return false;
  if (needs_no_room &&
      (fault_->kind == Fault::Kind::kFullOnce || fault_->kind == Fault::Kind::kFullUntilMended))
    return false;
  return !struck_at_ || fault_->kind == Fault::Kind::kFullUntilMended;
}

int64_t Disk::Perform(FileCall& call, const std::function<int64_t(FileCall&)>& perform) {
  call.progress = progress_.Copy();
  const int64_t result = perform(call);
  if (result < 0) return result;
  if (call.kind == FileCall::Kind::kRename) MakeRelative(call.text);
  journal_.push_back(std::move(call));
  return result;
}

int64_t Disk::Intercept(FileCall call, int descriptor, const std::function<int64_t(FileCall&)>& perform) {
  std::unique_lock lock(disk_mutex);
  Disk* const disk = watching_disk;
  if (disk != nullptr && descriptor >= 0) call.path = PathOfDescriptor(descriptor);
  if (disk == nullptr || !disk->MakeRelative(call.path)) {
    lock.unlock();
    return perform(call);
  }
  if (!disk->Strikes(call)) return disk->Perform(call, perform);

  const bool is_first = !disk->struck_at_;
  if (is_first) disk->struck_at_ = disk->journal_.size();
  if (call.kind == FileCall::Kind::kWrite && is_first) {
    call.text.resize(call.text.size() / 2);
    disk->Perform(call, perform);
  } else if (call.kind == FileCall::Kind::kSync) {
    call.kind = FileCall::Kind::kFailedSync;
    disk->Perform(call, perform);
  }
  if (disk->fault_->kind == Fault::Kind::kKill) kill(getpid(), SIGKILL);
  errno = disk->fault_->kind == Fault::Kind::kIoErrorOnce ? EIO : ENOSPC;
  return -1;
}

}  // namespace freshet::torture
