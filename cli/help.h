#pragma once

#include <string_view>

namespace vlm::cli {

/// The sections that vlm-serve shares take the place of each {}.
inline constexpr std::string_view kHelp =
    R"(Answers questions about pictures, on this machine's CPU.

Usage: vlm-run [-m MODEL] [--image IMAGE]... [-p PROMPT] [FLAGS]

Examples:
  vlm-run --image cat.jpg -p "What is this?"
  vlm-run -m model.gguf --image invoice.pdf -p "What is the total?"
  vlm-run -m minicpm-v --image chart.png         # no prompt: chat
  vlm-run --images scans --output text.jsonl -p "Transcribe this page."
  cat shot.png | vlm-run --image - -p "What is on the screen?" --json

{}
Message:
  --image IMAGE           An image or a PDF: a file, a URL, or - (repeats)
  -p, --prompt TEXT       The question (default: standard input, or a chat)
  -f, --file FILE         The question, from a file or -
  --system TEXT           The system prompt
  --system-file FILE      The system prompt, from a file or -
  --raw                   Tokenize the prompt as it is, with no chat template

{}
Folders:
  --images FOLDER         Answer for every image and PDF page in it and below
  --output FILE.jsonl     A record for each; the same command resumes
  --output FILE.csv       With a schema: a row for each, and a column for each field
  --captions              Also write each answer to a .txt beside its image

Output:
  -s, --seed N            The same seed repeats an answer; -1 draws one (default: 0)
  -j, --json-schema JSON  Make the answer JSON that fits this schema
  --json-schema-file FILE The schema, from a file or -
  --json                  One JSON object in place of the streamed text
  --top-logprobs N        With it, the N likeliest tokens at each step
  -v, --verbose           Timings and details on standard error, terminal or not
  -h, --help, --version

llama.cpp's spellings work too: -hf, -hff, -mm, -md, -sys, -jf, --ctx-size...
Exit status: 0, 1 for a failure, 2 for bad usage.
)";

}  // namespace vlm::cli
