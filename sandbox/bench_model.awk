# The bench example's model. It knows nothing: its habits, the persona and the question pick stock sentences.
# Usage: awk -v name=plain|planner|waffler -f bench_model.awk < prompt

BEGIN {
    steps = name == "planner" ? 85 : 25 # how many times in 100 it shows the habit
    warmth = name == "waffler" ? 45 : 20
    filler = name == "waffler" ? 70 : 15
}

$0 == "---" { persona = persona question; question = ""; next }
{ question = question " " tolower($0) }

END {
    if (persona ~ /steps|methodical/) steps += 55
    if (persona ~ /welcome|encourage|warm/) warmth += 55
    if (persona ~ /inspire|corporate/) filler += 55
    seed(name question)
    topic = "\"" longest_word(question) "\""

    maybe(warmth, "Hello, and thanks for asking!")
    maybe(filler, "In today's fast-paced world, it is important to note that every journey is unique.")
    maybe(steps, "## A plan")
    step[1] = "Write down what you already know about " topic "."
    step[2] = "Try the simplest thing on a small scale."
    step[3] = "Check the result before you spend any money."
    if (!maybe(steps, "1. " step[1] "\n2. " step[2] "\n3. " step[3])) print step[1], step[2], step[3] "\n"
    maybe(filler, "Ultimately, " topic " is not just a task, but a rich tapestry of possibilities.")
    maybe(warmth, "You can do this, and I'd love to hear how it goes!")
}

function longest_word(text,    words, count, at, longest) {
    count = split(text, words, /[^a-z]+/)
    for (at = 1; at <= count; at++) if (length(words[at]) > length(longest)) longest = words[at]
    return longest
}

# rand() differs from one awk to the next, and the answers must not.
function seed(text,    at) {
    for (at = 1; at <= length(text); at++)
        state = (state * 31 + index("abcdefghijklmnopqrstuvwxyz", substr(text, at, 1))) % 2147483647
}

function maybe(strength, text) {
    state = (state * 48271 + 1) % 2147483647
    if (state % 100 >= strength) return 0
    print text "\n"
    return 1
}
