import SwiftUI

struct AddItemView: View {
    @Environment(ItemStore.self) private var store
    @Environment(\.dismiss) private var dismiss
    @State private var name = ""
    @State private var isInvalid = false

    private var addTitle: LocalizedStringKey { "New item" }
    private var nameProblem: LocalizedStringKey { "Enter a name first." }

    var body: some View {
        VStack(alignment: .leading, spacing: 16) {
            nameField
            Spacer()
            saveNewButton
        }
        .padding(20)
        .navigationTitle(addTitle)
        .toolbar(.hidden, for: .tabBar)
        .problemAlert(nameProblem, isPresented: $isInvalid)
    }

    private var nameField: some View {
        CaptionedField("Name", text: $name)
    }

    private var saveNewButton: some View {
        PrimaryButton("Save", action: add)
    }

    private func add() {
        let trimmed = name.trimmingCharacters(in: .whitespaces)
        guard !trimmed.isEmpty else {
            isInvalid = true
            return
        }
        store.add(named: trimmed)
        dismiss()
    }
}
