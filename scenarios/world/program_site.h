// A World as the server of programs/ sees it, with that server.
#pragma once

#include <functional>
#include <string>

#include "programs/kernel/server.h"
#include "programs/kernel/site.h"
#include "scenarios/runner/run.h"

namespace weft::scenarios {

class ProgramSite final : private programs::Site {
 public:
  // As the Site's functions of those names.
  struct Owner {
    std::function<void(absl::string_view what)> report_lack;
    std::function<Handle(std::string line, LineDone done)> submit_line;
  };

  // The first three must outlive it. `default_nodes` is for programs that name none.
  ProgramSite(Run& run, programs::Pacer& pacer, programs::PrivateSocket& socket, Owner owner,
              std::string default_nodes = "");
  ProgramSite(const ProgramSite&) = delete;
  ProgramSite& operator=(const ProgramSite&) = delete;
  ~ProgramSite() override;

  programs::Server& server() { return server_; }

 private:
  fabric::Fabric& fabric() override { return run_.world().fabric(); }
  const fabric::NodeNames& names() const override { return run_.world().names(); }
  hca_model::Host* host(NodeId node) override;
  cm::Host* cm(NodeId node) override;
  absl::StatusOr<Handle> BorrowCmClass(NodeId node) override;
  void ReportLack(absl::string_view what) override { owner_.report_lack(what); }
  Handle SubmitLine(std::string line, LineDone done) override {
    return owner_.submit_line(std::move(line), std::move(done));
  }

  Run& run_;
  const Owner owner_;
  programs::Server server_;
};

}  // namespace weft::scenarios
