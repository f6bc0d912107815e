#include "programs/kernel/device_files.h"

#include <cerrno>
#include <utility>

#include "programs/kernel/ucma/channel.h"
#include "programs/kernel/uverbs/context.h"

namespace weft::programs {

umad::Descriptor DeviceFiles::OpenVerbs(NodeId node, Handle& unused) {
  umad::Descriptor theirs;
  std::unique_ptr<RingFile> rings = RingFile::Create(mapped_rings_, theirs);
  if (rings == nullptr) return {};
  const FileId id = IdOf(theirs.get());
  auto context = std::make_unique<VerbsContext>(*site_.host(node), pacer_, std::move(rings),
                                                [this, id] { files_.erase(id); });
  files_[id] = {std::move(context), ++opened_};
  unused = Handle([this, id] {
    const auto found = files_.find(id);
    if (found != files_.end() && !static_cast<VerbsContext&>(*found->second.file).is_started()) {
      files_.erase(found);
    }
  });
  return theirs;
}

umad::Descriptor DeviceFiles::OpenRdmaCm(std::vector<Place> places) {
  for (const Place& place : places) site_.host(place.node);  // So that we hear if it goes off.
  umad::Descriptor theirs;
  std::unique_ptr<CmChannel> channel = CmChannel::Create(
      rdma_cm_, pacer_, std::move(places), theirs, [this](FileId id) { files_.erase(id); });
  if (channel == nullptr) return {};
  files_[IdOf(theirs.get())] = {std::move(channel), ++opened_};
  return theirs;
}

int DeviceFiles::Write(FileId file, Command& command) {
  const auto found = files_.find(file);
  return found == files_.end() ? EIO : found->second.file->Write(command);
}

void DeviceFiles::OnPowerOff(NodeId node) {
  rdma_cm_.Forget(node);
  std::map<uint64_t, FileId> lost;
  for (const auto& [id, opened] : files_) {
    if (opened.file->Uses(node)) lost[opened.serial] = id;
  }
  for (const auto& [serial, id] : lost) files_.at(id).file->OnPowerOff();
  for (const auto& [serial, id] : lost) files_.erase(id);
}

}  // namespace weft::programs
