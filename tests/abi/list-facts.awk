# Reads preprocessed DAT headers, one token a line, and prints a line of facts.c for each
# enumerator, type, field and function.

function identifier(token) { return token ~ /^[A-Za-z_]/ }

# A field's name is its last identifier outside brackets. Members of an inner union wait for
# the union's own name.
function end_field(   count, members, i) {
  if (depth == 2) {
    inner = inner " " name
  } else if (inner == "") {
    print "FIELD(" record ", " name ")"
  } else {
    count = split(inner, members, " ")
    for (i = 1; i <= count; i++) print "FIELD(" record ", " (name == "" ? "" : name ".") members[i] ")"
    inner = ""
  }
}

$0 == "{" && ++depth == 1 {
  kind = before_last
  record = before_last " " last
}
$0 == "}" { depth--; name = "" }
$0 == "[" { subscript = 1 }
$0 == "]" { subscript = 0 }

depth == 1 && kind == "enum" && identifier($0) && (last == "{" || last == ",") { print "NUMBER(" $0 ")" }
depth > 0 && kind ~ /^(struct|union)$/ {
  if (identifier($0) && !subscript) name = $0
  if ($0 == ";") end_field()
}

depth == 0 {
  if ($0 == "typedef" || $0 == "extern") declaring = $0
  if (declaring == "extern" && $0 ~ /^dat_/) { print "FUNCTION(" $0 ")"; declaring = "" }
  if (declaring == "typedef" && last ~ /^DAT_/ && ($0 == ";" || $0 == ")")) { print "TYPE(" last ")"; declaring = "" }
}

{ before_last = last; last = $0 }
