"""LoRA on distilgpt2 under the Hugging Face Trainer, for 200 steps. It prints the losses."""

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, PrinterCallback, Trainer, TrainingArguments

torch.manual_seed(0)
model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
model = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", fan_in_fan_out=True))
rows = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(1000, (64, 16))]
arguments = TrainingArguments(
    "out",
    max_steps=200,
    per_device_train_batch_size=1,
    logging_steps=10,
    save_strategy="no",
    report_to=[],
    disable_tqdm=True,
    use_cpu=True,
)
trainer = Trainer(model, arguments, train_dataset=rows)
trainer.remove_callback(PrinterCallback)
trainer.train()
print([entry["loss"] for entry in trainer.state.log_history if "loss" in entry])
