stridewise_optimize(-O1)

stridewise_add_layer(explain
  USES graph
  SOURCES
    conv.cc
    grid.cc
    json.cc
    model.cc
    operand.cc
    pad.cc
    report.cc
    stages.cc
    svg.cc
    terminal.cc
    view.cc
    window_picture.cc
)
