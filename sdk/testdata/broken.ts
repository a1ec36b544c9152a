export default function (): void {}

throw new Error("the setting is missing");
