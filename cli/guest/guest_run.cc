#include "cli/guest/guest_run.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <iostream>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "programs/preload/connection.h"

namespace weft::cli {
namespace {

constexpr int kStatusOfSignalZero = 128;

// Empty at the end of the stream, and on an error.
std::string ReadSome(int descriptor) {
  std::string bytes(size_t{64} << 10, '\0');
  bytes.resize(std::max<ssize_t>(read(descriptor, bytes.data(), bytes.size()), 0));
  return bytes;
}

}  // namespace

// A job in the background would be stopped for reading its terminal.
GuestRun::GuestRun(VirtualMachine& machine, int server, int signals, const std::string& orders)
    : machine_(machine),
      server_(server),
      signals_(signals),
      reads_input_(isatty(STDIN_FILENO) == 0 || tcgetpgrp(STDIN_FILENO) == getpgrp()) {
  unsent_[Line::kControl] = absl::StrCat(orders.size(), "\n", orders);
  if (!reads_input_) shutdown(machine_.line(Line::kInput).get(), SHUT_WR);
}

GuestRun::End GuestRun::Wait() {
  while (!end_) {
    Poll();
    if (received_[Line::kOutput] + received_[Line::kErrors] == output_size_) {
      end_ = End::kCommandEnded;
    }
  }
  machine_.PowerOff();
  for (const Line line : {Line::kOutput, Line::kErrors, Line::kLog}) {
    while (machine_.line(line).is_open()) ReadLine(line);
  }
  return *end_;
}

void GuestRun::Poll() {
  const bool wants_input = reads_input_ && has_started_ && unsent_[Line::kInput].empty();
  std::vector<pollfd> watched;
  for (uint8_t line = 0; line < Line::kLineCount; ++line) {
    const int16_t events = unsent_[line].empty() ? POLLIN : POLLIN | POLLOUT;
    watched.push_back({machine_.line(static_cast<Line>(line)).get(), events});
  }
  for (const int other : {wants_input ? STDIN_FILENO : -1, server_, signals_}) {
    watched.push_back({other, POLLIN});
  }
  if (poll(watched.data(), watched.size(), -1) <= 0) return;

  for (uint8_t line = 0; line < Line::kLineCount; ++line) {
    if ((watched[line].revents & POLLOUT) != 0) Flush(static_cast<Line>(line));
    if ((watched[line].revents & ~POLLOUT) != 0) ReadLine(static_cast<Line>(line));
  }
  if (watched[Line::kLineCount].revents != 0) ReadInput();
  if (watched[Line::kLineCount + 1].revents != 0) ReadServer();
  if (watched[Line::kLineCount + 2].revents != 0) ReadSignal();
}

void GuestRun::Flush(Line line) {
  std::string& bytes = unsent_[line];
  const ssize_t count =
      send(machine_.line(line).get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count >= 0 || errno != EAGAIN) bytes.erase(0, count);
}

void GuestRun::ReadLine(Line line) {
  const std::string bytes = ReadSome(machine_.line(line).get());
  received_[line] += bytes.size();
  if (bytes.empty()) {
    machine_.line(line).Close();
    if (line == Line::kLog && !end_) end_ = End::kMachineStopped;
  } else if (line == Line::kControl) {
    ReadControl(bytes);
  } else if (line == Line::kOutput) {
    std::cout << bytes << std::flush;
  } else if (line == Line::kErrors) {
    std::cerr << bytes;
  } else if (line == Line::kLog) {
    log_.Append(bytes);
  }
}

void GuestRun::ReadControl(absl::string_view bytes) {
  absl::StrAppend(&control_, bytes);
  for (size_t end = 0; (end = control_.find('\n')) != std::string::npos;
       control_.erase(0, end + 1)) {
    const std::vector<std::string> words = absl::StrSplit(control_.substr(0, end), ' ');
    has_started_ |= words[0] == "started";
    uint64_t output = 0;
    uint64_t errors = 0;
    if (words.size() == 4 && words[0] == "ended" && absl::SimpleAtoi(words[1], &status_) &&
        absl::SimpleAtoi(words[2], &output) && absl::SimpleAtoi(words[3], &errors)) {
      output_size_ = output + errors;
    }
  }
}

void GuestRun::ReadInput() {
  unsent_[Line::kInput] = ReadSome(STDIN_FILENO);
  if (!unsent_[Line::kInput].empty()) return;
  reads_input_ = false;
  shutdown(machine_.line(Line::kInput).get(), SHUT_WR);
}

void GuestRun::ReadServer() {
  dropin::Reply reply;
  if (!dropin::ReadExactly(server_, &reply, sizeof(reply))) {
    if (!end_) end_ = End::kDetached;
  } else if (reply.result == -EPROTO) {
    end_ = End::kProtocolBroken;
  } else if (reply.result < 0) {
    end_ = End::kMachineStopped;
  } else {
    machine_.SetPaused(reply.result != 0);
  }
}

// A guest that is paused or hung heeds no signal, so a second request to stop is not passed on.
void GuestRun::ReadSignal() {
  signalfd_siginfo info{};
  if (read(signals_, &info, sizeof(info)) <= 0) return;
  const bool asks_to_stop = info.ssi_signo == SIGINT || info.ssi_signo == SIGTERM;
  if (!has_started_ || (asks_to_stop && std::exchange(was_asked_to_stop_, true))) {
    status_ = kStatusOfSignalZero + static_cast<int>(info.ssi_signo);
    end_ = End::kInterrupted;
  } else {
    absl::StrAppend(&unsent_[Line::kControl], info.ssi_signo, "\n");
  }
}

}  // namespace weft::cli
