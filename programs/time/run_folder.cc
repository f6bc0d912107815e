#include "programs/time/run_folder.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::programs {
namespace {

// Starts a process that removes `folder` once `input` has no writer. Returns its ID, or 0.
pid_t StartRemover(int input, const std::string& folder) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDOUT_FILENO);
  // A signal to our whole group must not reach it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const std::array<const char*, 5> words{"sh", "-c", R"(read -r _; exec /bin/rm -rf -- "$0")",
                                         folder.c_str(), nullptr};
  std::array<char*, 1> no_variables{};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, "/bin/sh", &files, &attributes,
                                const_cast<char**>(words.data()), no_variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error == 0 ? pid : 0;
}

// A node's name may hold any bytes.
std::string AsFileName(absl::string_view name) {
  std::string text;
  for (const char c : name) {
    const bool is_plain = absl::ascii_isalnum(c) || c == '-' || c == '_';
    text += is_plain ? std::string(1, c) : absl::StrFormat("%%%02x", static_cast<uint8_t>(c));
  }
  return text;
}

absl::Status CannotWrite(const std::string& path, std::error_code error) {
  if (!error) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("cannot write ", Printable(path), ": ", error.message()));
}

}  // namespace

absl::StatusOr<std::unique_ptr<RunFolder>> RunFolder::Create() {
  WEFT_ASSIGN_OR_RETURN(std::unique_ptr<PrivateSocket> socket, PrivateSocket::Create());
  return std::unique_ptr<RunFolder>(new RunFolder(std::move(socket)));
}

RunFolder::RunFolder(std::unique_ptr<PrivateSocket> socket)
    : socket_(std::move(socket)), on_broken_pipe_(std::signal(SIGPIPE, SIG_IGN)) {
  std::error_code ignored;
  path_ = std::filesystem::canonical(socket_->folder(), ignored);
  if (std::array<int, 2> ends{}; pipe2(ends.data(), O_CLOEXEC) == 0) {
    const umad::Descriptor input(ends[0]);
    sign_of_life_ = umad::Descriptor(ends[1]);
    remover_ = StartRemover(input.get(), socket_->folder());
  }
  sched_getaffinity(0, sizeof(cores_before_), &cores_before_);
  cpu_set_t this_core{};
  CPU_SET(sched_getcpu(), &this_core);
  sched_setaffinity(0, sizeof(this_core), &this_core);
}

RunFolder::~RunFolder() {
  sched_setaffinity(0, sizeof(cores_before_), &cores_before_);
  socket_.reset();
  if (remover_ > 0) {
    kill(remover_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(remover_, nullptr, 0));
  }
  std::signal(SIGPIPE, on_broken_pipe_);
}

absl::StatusOr<std::string> RunFolder::FolderOf(const std::string& node_name) {
  std::string folder = absl::StrCat(path_, "/nodes/", AsFileName(node_name));
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  WEFT_RETURN_IF_ERROR(CannotWrite(folder, error));
  return folder;
}

absl::Status RunFolder::CopyTo(const std::string& destination) const {
  namespace fs = std::filesystem;
  const fs::path nodes = path_ + "/nodes";
  std::error_code error;
  fs::create_directories(destination, error);
  std::error_code unread;
  // Sockets and FIFOs, which cannot be copied, hold nothing.
  for (fs::recursive_directory_iterator entry(nodes, unread); !error && entry != fs::end(entry);
       entry.increment(error)) {
    const fs::path copy = destination / entry->path().lexically_relative(nodes);
    const fs::file_type type = entry->symlink_status(error).type();
    if (type == fs::file_type::directory) fs::create_directory(copy, error);
    if (type == fs::file_type::regular) fs::copy_file(entry->path(), copy, error);
    if (type == fs::file_type::symlink) fs::copy_symlink(entry->path(), copy, error);
    if (error) break;
  }
  return CannotWrite(destination, error);
}

}  // namespace weft::programs
