picket_library(control USES sensor)
