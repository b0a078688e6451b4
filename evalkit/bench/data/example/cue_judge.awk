# The bench example's judge. It understands nothing: it counts the lines of each answer with a cue of the trait.

BEGIN {
    cues["structured"] = "^#|^1[.] |^- |first,|finally,"
    cues["friendly"] = "hello|thanks|glad|love to|you can do"
    cues["slop"] = "in today's|important to note|ultimately|not just|tapestry|journey"
}

/^Trait: / && !trait { trait = $2 }
/^<<<END / { side = "" }
side && (trait in cues) && tolower($0) ~ cues[trait] { found[side]++ }
/^<<<BEGIN ANSWER [AB]>>>$/ { side = substr($3, 1, 1) }

END {
    if (!(trait in cues)) {
        print "this judge has no cues for " trait ". Name a model as the judge." > "/dev/stderr"
        exit 1
    }
    a = found["A"] + 0
    b = found["B"] + 0
    winner = a == b ? "tie" : a > b ? "A" : "B"
    printf "{\"reason\": \"Lines with a cue: %d in A, %d in B.\", \"winner\": \"%s\"}\n", a, b, winner
}
