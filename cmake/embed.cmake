# Writes a C++ file whose FUNCTION returns the FILES under ROOT.
# Usage: cmake -DROOT=... -DFILES=a,b -DFUNCTION=... -DOUTPUT=... -P embed.cmake
string(REPLACE "," ";" FILES "${FILES}")
set(rows "")
foreach(path IN LISTS FILES)
  file(READ "${ROOT}/${path}" text)
  string(APPEND rows "      {\"${path}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"core/pipelines/embedded.h\"

tinsmith::EmbeddedFiles tinsmith::${FUNCTION}() {
  static constexpr EmbeddedFile files[] = {
${rows}  };
  return files;
}
")
