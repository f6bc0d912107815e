// Each takes any bytes, and may fail only by a crash, a sanitizer's report or a hang.
#pragma once

#include <string>

namespace weft::fuzz {

void FuzzScenario(const std::string& bytes);
void FuzzTopology(const std::string& bytes);
void FuzzTables(const std::string& bytes);
void FuzzConfigs(const std::string& bytes);
// A capture or a log, by its first bytes.
void FuzzImport(const std::string& bytes);
void FuzzTrace(const std::string& bytes);

// MADs of 256 bytes each, for the CM, the SM, its SA and the SMAs of a live fabric.
void FuzzMads(const std::string& bytes);
void FuzzSocket(const std::string& bytes);
// Commands for uverbs and ucma, and writes to the rings, of a program that has objects of each
// kind.
void FuzzCommands(const std::string& bytes);

}  // namespace weft::fuzz
