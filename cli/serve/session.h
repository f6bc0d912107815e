// A run that is served to programs and takes scenario lines, on the wall clock.
#pragma once

#include <string>

#include "cli/serve/console.h"
#include "programs/time/wall_clock_pacer.h"
#include "scenarios/runner/run.h"
#include "scenarios/world/program_site.h"

namespace weft::cli {

class Session {
 public:
  // `run` and `socket` must outlive it. `default_nodes` is for programs that name none.
  Session(scenarios::Run& run, programs::PrivateSocket& socket, std::string default_nodes);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  programs::Pacer& pacer() { return pacer_; }
  Console& console() { return console_; }
  programs::Server& server() { return site_.server(); }

  // Runs the fabric until Stop, which also ends a console line that is waiting. The first invariant
  // that breaks between lines is reported on standard error, and the fabric goes on.
  void Serve();
  void Stop() { stopped_ = true; }

  // Whether a program has needed something that the machine lacks. That has been reported.
  bool is_lacking() const { return is_lacking_; }

 private:
  void ReportLack(absl::string_view what);
  Handle SubmitLine(std::string line, programs::Site::LineDone done);
  absl::Status AwaitStep(Time deadline);

  scenarios::Run& run_;
  programs::WallClockPacer pacer_;
  Console console_;
  scenarios::ProgramSite site_;
  bool stopped_ = false;
  bool is_lacking_ = false;
};

}  // namespace weft::cli
