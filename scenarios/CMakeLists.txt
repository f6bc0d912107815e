weft_proto(scenario_proto scenario.proto)
weft_library(scenarios
  PUBLIC weft::cm weft::sm weft::hca_model weft::traces weft::scenario_proto)
