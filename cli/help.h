#pragma once

#include <string_view>

namespace vlm::cli {

inline constexpr std::string_view kHelp =
    R"(Answers questions about pictures, on this machine's CPU.

Usage: vlm-run [-m MODEL] [--image IMAGE]... [-p PROMPT] [FLAGS]

Examples:
  vlm-run --image cat.jpg -p "What is this?"
  vlm-run -m model.gguf --image invoice.pdf -p "What is the total?"
  vlm-run -m minicpm-v --image chart.png         # no prompt: chat
  vlm-run --images scans --output text.jsonl -p "Transcribe this page."
  cat shot.png | vlm-run --image - -p "What is on the screen?" --json

Model:
  -m, --model MODEL       A GGUF file, a checkpoint folder, an Ollama name, or a
                          Hugging Face OWNER/REPO[:QUANT], which is downloaded
                          (default: HuggingFaceTB/SmolVLM-256M-Instruct)
  --mmproj FILE           The vision file (default: the one beside the model)
  --offline               Never download a model

Message:
  --image IMAGE           An image or a PDF: a file, a URL, or - (repeats)
  -p, --prompt TEXT       The question (default: standard input, or a chat)
  -f, --file FILE         The question, from a file or -
  --system TEXT           The system prompt
  --system-file FILE      The system prompt, from a file or -
  --raw                   Tokenize the prompt as it is, with no chat template

Generation (sampling defaults to the model's settings, or else is greedy):
  -n, --max-tokens N      The most tokens; -1 fills the context (default: 2048)
  --temp T                Temperature; 0 is greedy
  --top-k N               Sample from the N likeliest tokens; 0 is off
  --top-p P               ... from the likeliest that add up to P; 1 is off
  --min-p P               ... from those P times as likely as the best; 0 is off
  --repeat-penalty X      Penalize tokens that the answer has used; 1 is off
  -s, --seed N            The same seed repeats an answer; -1 draws one (default: 0)
  --stop TEXT             End the answer before this text (repeats)
  --ignore-eos            Go on past an end token

Thinking (reasoning goes to standard error on a terminal, and into JSON):
  --thinking on|off|auto  Where the model has a switch (default: auto, its own way)
  --reasoning-effort L    A level that the model has, such as low, high or max
  --reasoning-budget N    Make the model answer after N tokens of reasoning

Cost and detail:
  -t, --threads N         Threads (default: one for each core)
  -c, --context N         The most tokens in prompt and answer (default: the model's)
  --max-slices N          Cut an image into at most N slices; fewer is faster
  --downsample 4x|16x     MiniCPM-V 4.6 and 4.7: 4x sees finer, in more tokens
  --vision-blocks N       Run only the first N blocks of the vision tower
  --precision KIND        fast (the default), or exact for f32 throughout
  --cache-format KIND     f32, f16 (the default), int8 or int8-hadamard
  --draft auto|off        Speculation; this version has no drafter, so both are off

Folders:
  --images FOLDER         Answer for every image and PDF page in it and below
  --output FILE.jsonl     A record for each; the same command resumes
  --captions              Also write each answer to a .txt beside its image

Output:
  --json                  One JSON object in place of the streamed text
  --top-logprobs N        With it, the N likeliest tokens at each step
  -v, --verbose           Timings and details on standard error, terminal or not
  -h, --help, --version

llama.cpp's spellings work too: -hf, -hff, -mm, -sys, -rea, --ctx-size, --n-predict...
Exit status: 0, 1 for a failure, 2 for bad usage.
)";

}  // namespace vlm::cli
