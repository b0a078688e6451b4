# A reviewer that raises a flaw_TOPIC on a hunk's last line if the persona names TOPIC.
# With "everything" in the persona it lists every topic, wherever it is. It is for the hunk task.
/^<\/persona>/ { inside = 0 }
inside { persona = persona " " $0 }
/^<persona>/ { inside = 1 }
/^\+/ { last = $0 }
END {
    if (persona ~ /everything/) print "Look at bug0 bug1 bug2 bug3 bug4 bug5."
    else if (match(last, /flaw_[0-9]/) && index(persona " " knows, "bug" substr(last, RSTART + 5, 1)))
        print "This has bug" substr(last, RSTART + 5, 1) "."
    else print "(clean)"
}
