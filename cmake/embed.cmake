# A script: puts the report's page together, and writes it to OUTPUT as a C array.
cmake_minimum_required(VERSION 3.18)
set(page ${SOURCE}/src/cli/report/page)

# A page in one file cannot import. So each module follows those that it imports, as a function that returns its exports.
# No two modules may export the same name, and none may rename an import.
function(append_module path)
  if(path IN_LIST appended)
    return()
  endif()
  list(APPEND appended ${path})
  file(READ ${path} text)
  get_filename_component(folder ${path} DIRECTORY)
  set(import "\nimport {[^}]*} from \"([^\"]*)\"")
  string(REGEX MATCHALL "${import}" statements "${text}")
  foreach(statement IN LISTS statements)
    string(REGEX REPLACE "${import}" "\\1" imported "${statement}")
    get_filename_component(imported ${imported} ABSOLUTE BASE_DIR ${folder})
    append_module(${imported})
  endforeach()

  string(REGEX MATCHALL "\nexport (const|function|class) [A-Za-z0-9_]+" exports "${text}")
  list(TRANSFORM exports REPLACE "^.* " "")
  list(JOIN exports ", " exports)
  string(REGEX REPLACE "${import};" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  set(SCRIPT "${SCRIPT}const { ${exports} } = (() => {\n${text}return { ${exports} };\n})();\n" PARENT_SCOPE)
  set(appended ${appended} PARENT_SCOPE)
endfunction()

append_module(${page}/main.js)
file(READ ${page}/page.css STYLE)
set(DATA [[@DATA@]]) # left for trainctl to fill in
configure_file(${page}/page.html ${OUTPUT}.html @ONLY)

file(READ ${OUTPUT}.html bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
file(WRITE ${OUTPUT} "const unsigned char report_page[] = {${bytes}0};\n")
