import { ack, deadLetter, handle, Message, quote, Verdict } from "./wasmworker";

handle((message: Message): Verdict => {
  const request = message.json();
  const name = request.string("name");
  if (request.error !== "") return deadLetter("InvalidPayload", request.error);
  if (name === "") return deadLetter("NoName", "there is nobody to greet");
  console.log(`greeting ${name}, attempt ${message.attempt}`);
  message.write(quote(`Hello, ${name}!`));
  return ack();
});
