# A script: puts the report's page together, and writes it to OUTPUT as a C array.
cmake_minimum_required(VERSION 3.18)
file(READ ${SOURCE}/third_party/uplot/LICENSE uplot_licence)
file(READ ${SOURCE}/third_party/uplot/uPlot.min.css uplot_style)
file(READ ${SOURCE}/third_party/uplot/uPlot.iife.min.js uplot_script)
file(READ ${SOURCE}/src/cli/report/report.js report_script)
set(DATA [[@DATA@]]) # left for trainctl to fill in
configure_file(${SOURCE}/src/cli/report/report.html ${OUTPUT}.html @ONLY)

file(READ ${OUTPUT}.html bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
file(WRITE ${OUTPUT} "const unsigned char report_page[] = {${bytes}0};\n")
