import { words } from "../shapes.ts";

export const skills = words.describe("Skills by name, or by a path (anything with a `/`) from the repo's root.");
export const extensions = words.describe("pi extensions to load into the child. Every layer's entries apply.");

export function isSkillPath(skill: string): boolean {
  return /[/\\]|^[.~]/.test(skill);
}
