"""A few steps of fine-tuning distilgpt2."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, get_linear_schedule_with_warmup

NAME = "distilbert/distilgpt2"
torch.manual_seed(0)
tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModelForCausalLM.from_pretrained(NAME)
tokenizer.pad_token = tokenizer.eos_token
texts = ["A view shares its memory with its base.", "A copy does not.", "Gradients follow views."]
batch = tokenizer(texts, return_tensors="pt", padding=True)
labels = batch["input_ids"].clone()
labels[batch["attention_mask"] == 0] = -100

optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)
schedule = get_linear_schedule_with_warmup(optimizer, 1, 6)
model.train()
for _ in range(6):
    loss = model(**batch, labels=labels).loss
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    schedule.step()
    optimizer.zero_grad()
    print(loss.item())
