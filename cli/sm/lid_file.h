// OpenSM's guid2lid file as a LidStore, so that either SM can follow the other on one host.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "mad/env.h"
#include "sm/config/lid_store.h"

namespace weft::cli {

// In $OSM_CACHE_DIR, or else in /var/cache/opensm.
std::string DefaultLidFilePath();

class LidFile final : public sm::LidStore {
 public:
  // What cannot be read is logged in `env`, which must outlive every call.
  LidFile(std::string path, mad::Env& env) : path_(std::move(path)), env_(env) {}

  std::vector<sm::LidRange> Load() const override;
  // Makes the folder if need be. A reader sees the old file or the new, and never a part.
  absl::Status Save(std::vector<sm::LidRange> ranges) override;

 private:
  const std::string path_;
  mad::Env& env_;
};

}  // namespace weft::cli
