weft_proto(scenario_proto language/scenario.proto)
weft_proto(verdict_proto explore/verdict.proto)
weft_library(scenarios
  PUBLIC weft::cm weft::sm weft::hca_model weft::programs weft::traces weft::umad weft::scenario_proto
  PRIVATE absl::time weft::verdict_proto)
