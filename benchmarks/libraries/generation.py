"""Greedy, sampled and beam generation with distilgpt2."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "distilbert/distilgpt2"
tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModelForCausalLM.from_pretrained(NAME)
prompt = tokenizer("Two tensors share memory when", return_tensors="pt")
torch.manual_seed(0)
for options in ({}, {"do_sample": True, "top_p": 0.9, "repetition_penalty": 1.2}, {"num_beams": 3}):
    tokens = model.generate(**prompt, max_new_tokens=24, pad_token_id=0, **options)
    print(repr(tokenizer.decode(tokens[0])))
